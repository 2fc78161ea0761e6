/* How long a thread was off the CPU is known exactly: the time that passed, less its CPU clock. Of that,
 * schedstat says how long it waited for a CPU, and the rest it was blocked. Only *where* is sampled: the
 * blocked time goes to the stacks that the looks on either side of it found, or else to the next that one
 * finds. */
#include "service/wall.h"

#include "base/descriptors.h"
#include "base/process.h"
#include "base/text.h"
#include "sample/preamble.h"
#include "sample/records.h"
#include "sample/usage.h"

/* In a crowd, a still thread is left alone for this share of its wait so far. Its end is then off by half. */
#define STILLNESS_SHARE 10
#define CROWD 100
#define LONGEST_SKIP (100 * MILLISECOND)
/* Blocked time that this many looks have found no stack for is given up as not seen. */
#define LOOKS_OF_GRACE 8
/* The lock is let go after this many slots, so that a thread that starts or ends does not wait out a round.
 */
#define BATCH 16

enum sighting { SEEN_RUNNING, SEEN_BLOCKED, SEEN_NOTHING };

static unsigned spell; /* grows when recording resumes; time before then is not accounted for */
static bool recording = true;
/* By slot, apart from the threads' records, so that passing over a still thread touches none of its memory.
 */
BULKY static uint64_t next_looks[MOST_THREADS];
static struct thread *buffers; /* a record that stands for no thread, for its room to walk in */

static bool take_line(const char *line, void *copy)
{
	return text_format(copy, 256, "%s", line) > 0;
}

static bool read_task_file(const struct thread *thread, const char *name, char line[256])
{
	char path[64];

	text_format(path, sizeof path, "/proc/self/task/%d/%s", thread->tid, name);
	return descriptors_read_lines(path, take_line, line);
}

static uint64_t read_cpu(const struct thread *thread)
{
	return clock_read(thread_clock(thread->tid, CLOCK_EXACT));
}

static uint64_t read_runnable(const struct thread *thread)
{
	char line[256];
	const char *at = line;

	if (!read_task_file(thread, "schedstat", line))
		return thread->waiting.runnable_ns;
	text_take_number(&at, 10);
	return text_take_number(&at, 10);
}

static void open_account(struct thread *thread, uint64_t now)
{
	thread->waiting = (struct waiting){.accounted_ns = now,
	                                   .last_look_ns = now,
	                                   .cpu_ns = read_cpu(thread),
	                                   .runnable_ns = read_runnable(thread),
	                                   .spell = load_relaxed(spell)};
}

void wall_begin(struct thread *thread)
{
	if (config.wall_index >= 0)
		open_account(thread, thread->start_ns);
}

static void emit(struct writer *writer, struct thread *thread, struct sample sample,
                 enum selfprof_thread_state state)
{
	if (sample.stack.generation != writer->generation)
		sample.stack = (struct stack_ref){.bits = SELFPROF_WALK_NOT_SEEN};
	sample.event = config.wall_index;
	sample.stack.bits |= SELFPROF_SAMPLE_BITS(0, state);
	if (!records_sample(writer, thread, &sample))
		usage_count_lost(1);
}

static void emit_wait(struct writer *writer, struct thread *thread, uint64_t end, uint64_t length,
                      struct stack_ref stack, unsigned call)
{
	if (length)
		emit(writer, thread, (struct sample){SELFPROF_RECORD_SAMPLE, end, length, 0, call, stack},
		     SELFPROF_STATE_BLOCKED);
}

/* "NUMBER ARGUMENTS... SP PC" in a system call, "-1 SP PC" outside one, or "running". */
static enum sighting read_registers(const struct thread *thread, struct registers *registers, unsigned *call)
{
	char line[256];
	const char *at = line;

	if (!read_task_file(thread, "syscall", line))
		return SEEN_NOTHING;
	if (line[0] == 'r')
		return SEEN_RUNNING;
	at += line[0] == '-';
	*call = text_take_number(&at, 10) + 1;
	*call = line[0] == '-' ? 0 : *call;
	*registers = (struct registers){.known = 1u << ARCH_SP, .interrupted = true};
	while (*at) {
		registers->value[ARCH_SP] = registers->pc;
		registers->pc = text_take_number(&at, 16);
	}
	return registers->pc ? SEEN_BLOCKED : SEEN_RUNNING;
}

/* The thread cannot end meanwhile, so its stack stays mapped; but it can wake, and then the walk is void. */
static enum sighting find_stack(struct writer *writer, struct thread *thread, uint64_t cpu_ns,
                                struct stack_ref *stack, unsigned *call)
{
	struct walk walk = {.mode = UNWIND_AUTO,
	                    .stack = thread->stack,
	                    .other_thread = true,
	                    .frames = buffers->frames,
	                    .capacity = config.settings.depth};
	struct registers registers;
	enum sighting sighting = read_registers(thread, &registers, call);

	if (sighting != SEEN_BLOCKED)
		return sighting;
	walk_stack(&walk, &registers);
	struct labels labels = thread->labels ? *thread->labels : (struct labels){0};
	if (read_cpu(thread) != cpu_ns)
		return SEEN_RUNNING;
	return records_stack(writer, &buffers->memo, &walk, &labels, stack) ? SEEN_BLOCKED : SEEN_RUNNING;
}

static struct stack_ref last_sampled(const struct thread *thread)
{
	uint64_t stack = load_relaxed(thread->last_stack), labels = load_relaxed(thread->last_labels);

	return (struct stack_ref){stack >> 32, (uint32_t)stack,
	                          labels >> 32 == stack >> 32 ? (uint32_t)labels : 0,
	                          load_relaxed(thread->last_bits)};
}

/* Accounts for the time up to now. `found` is where the thread is blocked; its generation is 0 if nowhere. */
static void settle(struct writer *writer, struct thread *thread, uint64_t now, uint64_t cpu_ns,
                   struct stack_ref found, unsigned call)
{
	struct waiting *account = &thread->waiting;
	uint64_t runnable_ns = read_runnable(thread), queued = excess(runnable_ns, account->runnable_ns);
	uint64_t at = account->accounted_ns;
	struct stack_ref before = account->stack;

	/* schedstat hears of a wait for the CPU when it is over, so the balance can go below zero for a
	 * while. */
	account->owed_ns += (int64_t)(excess(now, at) - excess(cpu_ns, account->cpu_ns) - queued);
	uint64_t blocked = account->owed_ns > 0 ? account->owed_ns : 0;
	if (before.generation == writer->generation) {
		uint64_t certain = least(excess(account->last_look_ns, at), blocked);
		uint64_t share = found.generation ? certain + (blocked - certain) / 2 : blocked;

		share = most(share, account->announced
		                            ? 2
		                            : 0); /* a WAITING record needs a later sample to end it */
		at = least(at + share, now);
		emit_wait(writer, thread, at, share, before, account->call);
		account->owed_ns -= (int64_t)share;
		blocked = excess(blocked, share);
	} else {
		before = last_sampled(thread);
	}
	if (queued)
		emit(writer, thread,
		     (struct sample){SELFPROF_RECORD_SAMPLE, least(at + queued, now), queued, 0, 0, before},
		     SELFPROF_STATE_RUNNABLE);
	if (found.generation || (cpu_ns != account->cpu_ns &&
	                         blocked > LOOKS_OF_GRACE * SECOND / config.settings.wall_frequency)) {
		emit_wait(writer, thread, now, blocked, found, found.generation ? call : 0);
		account->owed_ns -= (int64_t)blocked;
	}
	*account = (struct waiting){.accounted_ns = now,
	                            .last_look_ns = now,
	                            .cpu_ns = cpu_ns,
	                            .runnable_ns = runnable_ns,
	                            .owed_ns = account->owed_ns,
	                            .spell = account->spell,
	                            .stack = found,
	                            .call = call};
}

/* A WAITING record of an earlier dump has covered the time to that dump's end. */
static void follow_dump(const struct writer *writer, struct waiting *account)
{
	if (account->announced && account->stack.generation != writer->generation) {
		account->accounted_ns = most(account->accounted_ns, dump.header->start_ns);
		account->announced = false;
	}
}

static void look_at(struct writer *writer, struct thread *thread, uint64_t round_ns)
{
	struct waiting *account = &thread->waiting;
	struct stack_ref found = {0};
	unsigned call = 0;

	if (account->spell != spell)
		open_account(thread, clock_now());
	bool known = account->stack.generation == writer->generation;
	next_looks[thread->slot] = 0;
	uint64_t cpu_ns = read_cpu(thread);
	if (!cpu_ns) /* it ended behind libc's back */
		return;
	if (known && cpu_ns == account->cpu_ns) {
		if (!account->announced)
			emit(writer, thread,
			     (struct sample){SELFPROF_RECORD_WAITING, account->accounted_ns + 1, 0, 0,
			                     account->call, account->stack},
			     SELFPROF_STATE_BLOCKED);
		account->announced = true;
		account->last_look_ns = round_ns;
		if (threads_slot_count() > CROWD)
			next_looks[thread->slot] =
				round_ns + least(excess(round_ns, account->accounted_ns) / STILLNESS_SHARE,
			                         LONGEST_SKIP);
		return;
	}

	uint64_t now = clock_now();
	enum sighting sighting = find_stack(writer, thread, cpu_ns, &found, &call);
	if (sighting == SEEN_NOTHING) {
		note(writer, NOTE_WALL_REFUSED,
		     "Some waits have no stack: /proc/self/task/TID/syscall could not be read, as happens after a change of user.");
		if (cpu_ns == account->cpu_ns)
			found = (struct stack_ref){.generation = writer->generation,
			                           .bits = SELFPROF_WALK_NOT_SEEN};
	} else if (sighting == SEEN_RUNNING) {
		found.generation = 0;
	}
	follow_dump(writer, account);
	settle(writer, thread, now, cpu_ns, found, call);
}

static void close_account(struct writer *writer, struct thread *thread)
{
	struct waiting *account = &thread->waiting;
	uint64_t now = clock_now();

	if (account->spell != spell)
		return;
	follow_dump(writer, account);
	settle(writer, thread, now, most(read_cpu(thread), account->cpu_ns), (struct stack_ref){0}, 0);
	if (account->owed_ns > 0)
		emit_wait(writer, thread, now, account->owed_ns, (struct stack_ref){0}, 0);
	account->owed_ns = 0;
}

static void look_at_batch(struct writer *writer, unsigned first, uint64_t now, bool all)
{
	struct thread *due[BATCH];
	unsigned count = 0;

	lock_take(&threads_lock);
	for (unsigned slot = first; slot < least(first + BATCH, threads_slot_count()); slot++) {
		if (!(all || now >= next_looks[slot]) || !(due[count] = threads_at(slot)))
			continue;
		/* Most of what a still thread costs is cache misses, and these can overlap. */
		__builtin_prefetch(&due[count]->tid);
		__builtin_prefetch(&due[count]->waiting, 1);
		__builtin_prefetch(&due[count++]->waiting.announced, 1);
	}
	for (unsigned i = 0; i < count; i++) {
		if (recording)
			look_at(writer, due[i], now);
		else
			close_account(writer, due[i]);
	}
	lock_release(&threads_lock);
}

void wall_look(struct writer *writer)
{
	uint64_t now = clock_now();
	bool was_recording = recording;
	static uint32_t generation;

	if (!buffers && !(buffers = thread_new()))
		return;
	store_relaxed(recording, usage_is_recording(now));
	if (!recording && !was_recording)
		return;
	if (!was_recording)
		add_atomic(spell, 1);
	records_begin(writer, now);
	bool all = recording != was_recording || writer->generation != generation;
	generation = writer->generation;
	for (unsigned slot = 0; slot < threads_slot_count(); slot += BATCH)
		look_at_batch(writer, slot, now, all);
}

void wall_flush(struct thread *thread)
{
	if (config.wall_index < 0 || !load_relaxed(recording) || load_relaxed(dump.finished) ||
	    !usage_is_recording(clock_now()))
		return;
	records_begin(&thread->writer, clock_now());
	lock_take(&threads_lock);
	close_account(&thread->writer, thread);
	next_looks[thread->slot] = 0;
	lock_release(&threads_lock);
}
