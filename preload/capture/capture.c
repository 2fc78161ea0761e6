/* Walks a stack, and writes records with the retry that a rotation calls for. */
#include "capture/capture.h"

#include <sys/prctl.h>

#include "capture/interpreter.h"
#include "capture/preamble.h"
#include "capture/title.h"
#include "capture/usage.h"
#include "common/unwind/libunwind.h"

#define MOST_TRIES 4
/* How many frames libc may have under an override. */
#define LIBC_DEPTH 8

/* The linker's. */
extern const char __start_selfprof_unseen[] __attribute__((visibility("hidden")));
extern const char __stop_selfprof_unseen[] __attribute__((visibility("hidden")));

/* Records that belong in one dump together. */
struct record_group {
	struct writer *writer;
	struct thread *thread;
	uint64_t now;

	const struct sample *sample;
	struct captured_stack *stack;
	const char *name;
	uint64_t cpu_ns;
	const struct resident_size *resident;
};

void (*capture_follower)(uint64_t now, bool rotated);

static void drop_unseen_frame(struct walk *walk)
{
	uintptr_t start = (uintptr_t)__start_selfprof_unseen,
		  size = (uintptr_t)__stop_selfprof_unseen - start;

	for (unsigned i = 1; i < least(walk->count, LIBC_DEPTH + 1); i++) {
		if (unlikely(walk_frame_address(walk->frames[i]) - start < size)) {
			memmove(&walk->frames[i], &walk->frames[i + 1],
			        (--walk->count - i) * sizeof(walk_frame));
			return;
		}
	}
}

void capture_stack(struct captured_stack *stack, struct thread *thread, struct thread *walker,
                   const struct registers *registers)
{
	bool own = thread == walker;

	*stack = (struct captured_stack){.walk = {.mode = own ? settings.unwind : UNWIND_AUTO,
	                                          .stack = thread->stack,
	                                          .other_thread = !own,
	                                          .frames = walker->frames,
	                                          .capacity = settings.depth,
	                                          .trail = own ? walker->trail : NULL},
	                                 .memo = &walker->memo,
	                                 .labels = thread->labels};
	stacks_prefetch(stack->memo);
	__builtin_prefetch(walker->writer.at, 1);
	interpreter_walk(&stack->walk, registers, thread);
	drop_unseen_frame(&stack->walk);
}

/* A full dump is due at any time, and the time of a record, such as a long wait's, can be far behind. */
static void rotate(struct writer *writer)
{
	uint64_t now = clock_now();

	usage_update(now);
	if (dump_rotate(now)) {
		preamble_write(writer);
		title_record(writer, now);
		ids_prepare(writer->generation);
		if (capture_follower)
			capture_follower(now, true);
	}

	enum hindrance hindrance = load_relaxed(dump.hindrance);
	if (hindrance == HINDRANCE_NO_ROTATION)
		note(writer, "A rotation was left out, because the run's folder took no new dump.");
	else if (hindrance == HINDRANCE_ONE_FILE)
		note(writer,
		     "The flight recorder could not make a second dump, so it keeps less than was asked.");
}

void capture_begin(struct writer *writer, uint64_t now)
{
	if (unlikely(now >= load_relaxed(dump.rotate_at)))
		rotate(writer);
	writer_follow(writer);
}

static void pin(void *unused)
{
	struct writer spare = {0};

	(void)unused;
	dump_pin();
	capture_begin(this_thread ? &this_thread->writer : &spare, clock_now());
	writer_release(&spare);
}

void capture_pin(void)
{
	signal_mask before = signals_block_all();

	thread_call_with_room(pin, NULL);
	signals_restore(before);
}

static inline bool write_group(const struct record_group *group, bool (*write)(const struct record_group *))
{
	for (int tries = 0; tries < MOST_TRIES; tries++) {
		capture_begin(group->writer, group->now);
		if (likely(write(group)))
			return true;
		if (!writer_is_behind(group->writer))
			break;
	}
	return false;
}

static bool write_stack(struct writer *writer, struct captured_stack *stack)
{
	/* The frames name their modules by index, and indexes may have been given out anew since. */
	if (unlikely(stack->ids.generation) && stack->walk.epoch != load_acquire(modules_epoch))
		*stack = STACK_NOT_SEEN;

	struct stack_ids ids = {.generation = writer->generation, .bits = walk_sample_bits(&stack->walk)};
	if (stack->memo && !stacks_intern(writer, stack->memo, &stack->walk, &ids.frame))
		return false;
	if (!labels_intern(writer, stack->labels, &ids.labels))
		return false;
	stack->ids = ids;
	if (unlikely(stack->walk.end == SELFPROF_WALK_NO_RULE) && libunwind_was_missed())
		note(writer,
		     "Some stacks needed libunwind, which could not be loaded; install it, or put a copy beside libselfprof.so.");
	return true;
}

static bool write_sample(const struct record_group *group)
{
	struct captured_stack *stack = group->stack;

	return (stack->ids.generation == group->writer->generation || write_stack(group->writer, stack)) &&
	       records_sample(group->writer, group->thread, group->sample, &stack->ids);
}

bool capture_emit(struct writer *writer, struct thread *thread, struct captured_stack *stack,
                  const struct sample *sample, uint64_t now)
{
	bool stored = write_group(
		&(struct record_group){writer, thread, now, .sample = sample, .stack = stack}, write_sample);

	if (unlikely(!stored))
		usage_count_lost(1);
	return stored;
}

static bool write_thread(const struct record_group *group)
{
	return records_thread(group->writer, group->thread, group->now);
}

bool capture_thread(struct writer *writer, struct thread *thread, uint64_t now)
{
	return write_group(&(struct record_group){writer, thread, .now = now}, write_thread);
}

static bool write_exit(const struct record_group *group)
{
	return records_thread_exit(group->writer, group->thread, group->now, group->cpu_ns);
}

bool capture_thread_exit(struct thread *thread, uint64_t now, uint64_t cpu_ns)
{
	return write_group(&(struct record_group){&thread->writer, thread, now, .cpu_ns = cpu_ns},
	                   write_exit);
}

static bool write_mark(const struct record_group *group)
{
	return records_mark(group->writer, group->thread, group->now, group->name);
}

bool capture_mark(struct thread *thread, uint64_t now, const char *name)
{
	return write_group(&(struct record_group){&thread->writer, thread, now, .name = name}, write_mark);
}

static bool write_release(const struct record_group *group)
{
	return records_release(group->writer, group->sample);
}

void capture_release(struct writer *writer, const struct sample *sample, uint64_t now)
{
	if (unlikely(!write_group(&(struct record_group){writer, .now = now, .sample = sample},
	                          write_release)))
		usage_count_lost(1);
}

static bool write_resident(const struct record_group *group)
{
	return records_resident(group->writer, group->now, group->resident);
}

void capture_resident(struct writer *writer, uint64_t now, const struct resident_size *size)
{
	write_group(&(struct record_group){writer, .now = now, .resident = size}, write_resident);
}

void capture_own_name(struct thread *thread, uint64_t now)
{
	char name[THREAD_NAME_SIZE] = "";

	if (sys(prctl, PR_GET_NAME, name) < 0 || strcmp(name, thread->name) == 0)
		return;
	memcpy(thread->name, name, sizeof name);
	capture_thread(&thread->writer, thread, now);
}
