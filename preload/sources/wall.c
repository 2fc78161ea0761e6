/* The event `wall`: the time that threads spend off the CPU.
 *
 * How long a thread was off the CPU is known exactly: the time that passed, less its CPU clock. Of that,
 * schedstat says how long it waited for a CPU, and the rest it was blocked. Only *where* is sampled: the
 * blocked time goes to the stacks that the looks on either side of it found, or else to the next that one
 * finds. */
#include "capture/capture.h"
#include "capture/preamble.h"
#include "capture/title.h"
#include "capture/usage.h"
#include "common/base/process.h"
#include "sources/holders.h"
#include "sources/source.h"

/* In a crowd, a still thread is left alone for this share of its wait so far. Its end is then off by half. */
#define STILLNESS_SHARE 10
#define CROWD 100
#define LONGEST_SKIP (100 * MILLISECOND)
/* Blocked time that this many looks have found no stack for is given up as not seen. */
#define LOOKS_OF_GRACE 8
/* The lock is let go after this many slots, so that a thread that starts or ends does not wait out a round.
 */
#define BATCH 16

/* A new dump does not rotate until it has the waits, so it must be noticed soon. */
#define NOTICE_DUMP_WITHIN (20 * MILLISECOND)

/* Of one thread, under the registry's lock. */
struct wait_account {
	uint64_t accounted_ns; /* the thread's time is in the dump up to here */
	uint64_t cpu_ns, runnable_ns;
	int64_t unplaced_ns; /* measured off the CPU, and awaiting a stack */
	uint64_t last_look_ns;
	unsigned resumptions; /* as of when the above were taken */
	uint32_t stated_in;   /* the generation of the dump in which a WAITING record stands, or 0 */
	bool blocked;         /* at the last look, in `blockage` */
	struct blockage blockage;
};

/* What the stack of `blockage` refers to. */
struct kept_stack {
	struct labels labels;
	walk_frame frames[];
};

static int event_index = -1;
static size_t account_offset, kept_offset;
static unsigned resumptions; /* of recording; time before the last is not accounted for */
static bool recording = true;
static uint32_t stated_generation; /* the last dump in which every thread has been looked at */
/* By slot, apart from the threads' records, so that passing over a still thread touches none of its memory.
 */
BULKY static uint64_t next_looks[MOST_THREADS];
static struct thread *buffers; /* a record that stands for no thread, for its room to walk in */

static struct wait_account *account_of(const struct thread *thread)
{
	return thread_state(thread, account_offset);
}

static bool wall_take_event(const struct event_spec *spec, bool only_clocks, enum log_level level)
{
	(void)only_clocks;
	(void)level;
	if (!spec->wall)
		return false;
	event_index = events_add("wall", SELFPROF_UNIT_NANOSECONDS, SELFPROF_SOURCE_WALL,
	                         SECOND / settings.wall_frequency);
	events.has_waits = true;
	events.restaters++;
	account_offset = thread_reserve_state(sizeof(struct wait_account));
	kept_offset = thread_reserve_buffer(sizeof(struct kept_stack) + settings.depth * sizeof(walk_frame));
	holders_configure();
	return true;
}

static bool wall_is_wanted(void)
{
	return event_index >= 0;
}

static uint64_t read_runnable(const struct thread *thread)
{
	return task_runnable_ns(thread, account_of(thread)->runnable_ns);
}

static void open_account(struct thread *thread, uint64_t now)
{
	*account_of(thread) = (struct wait_account){.accounted_ns = now,
	                                            .last_look_ns = now,
	                                            .cpu_ns = task_cpu_ns(thread),
	                                            .runnable_ns = read_runnable(thread),
	                                            .resumptions = load_relaxed(resumptions)};
}

static void wall_thread_begin(struct thread *thread, bool is_new)
{
	(void)is_new;
	if (wall_is_wanted())
		open_account(thread, thread->start_ns);
}

static bool emit(struct writer *writer, struct thread *thread, struct captured_stack *stack,
                 struct sample sample, enum selfprof_thread_state state)
{
	sample.event = event_index;
	sample.stated_in = account_of(thread)->stated_in;
	sample.bits |= SELFPROF_SAMPLE_BITS(0, state);
	return capture_emit(writer, thread, stack, &sample, account_of(thread)->last_look_ns);
}

static bool emit_blockage(struct writer *writer, struct thread *thread, struct blockage *blockage,
                          struct sample sample)
{
	sample.call = blockage->call;
	sample.object = blockage->lock.address;
	sample.bits = blockage->lock.layout == LAYOUT_GIL ? SELFPROF_SAMPLE_GIL : 0;
	sample.object_size = lock_words_size(blockage->lock.layout);
	return emit(writer, thread, &blockage->stack, sample, SELFPROF_STATE_BLOCKED);
}

static void emit_wait(struct writer *writer, struct thread *thread, uint64_t end, uint64_t length,
                      struct blockage *blockage)
{
	if (length)
		emit_blockage(writer, thread, blockage,
		              (struct sample){SELFPROF_RECORD_SAMPLE, end, .weight = length});
	account_of(thread)->unplaced_ns -= (int64_t)length;
}

/* The thread may have moved on by the time that its wait has to be stated in another dump. */
static void keep_blockage(struct thread *thread, const struct blockage *found)
{
	const struct captured_stack *stack = &found->stack;
	struct kept_stack *kept = thread_state(thread, kept_offset);
	struct captured_stack *copy = &account_of(thread)->blockage.stack;

	account_of(thread)->blockage = *found;
	copy->walk.frames = kept->frames;
	memcpy(kept->frames, stack->walk.frames, stack->walk.count * sizeof(walk_frame));
	if (stack->labels) {
		kept->labels = *stack->labels;
		copy->labels = &kept->labels;
	}
}

static struct captured_stack last_sampled(const struct thread *thread)
{
	uint64_t frame = load_relaxed(thread->last_stack), labels = load_relaxed(thread->last_labels);
	struct captured_stack stack = STACK_NOT_SEEN;

	stack.ids = (struct stack_ids){frame >> 32, (uint32_t)frame,
	                               labels >> 32 == frame >> 32 ? (uint32_t)labels : 0,
	                               load_relaxed(thread->last_bits)};
	return stack;
}

static uint64_t unplaced(const struct wait_account *account)
{
	return account->unplaced_ns > 0 ? account->unplaced_ns : 0;
}

/* A WAITING record of an earlier dump has covered the time to that dump's end. */
static void follow_dump(const struct writer *writer, struct wait_account *account)
{
	if (account->stated_in && account->stated_in != writer->generation) {
		account->accounted_ns = most(account->accounted_ns, dump.header->start_ns);
		account->stated_in = 0;
	}
}

/* Accounts for the time up to now. `found` is where the thread is blocked, or NULL. */
static void settle(struct writer *writer, struct thread *thread, uint64_t now, uint64_t cpu_ns,
                   struct blockage *found)
{
	struct wait_account *account = account_of(thread);
	uint64_t runnable_ns = read_runnable(thread), queued = excess(runnable_ns, account->runnable_ns);

	follow_dump(writer, account);
	uint64_t at = account->accounted_ns, still_until = account->last_look_ns;
	account->last_look_ns = now;
	/* schedstat hears of a wait for the CPU when it is over, so the balance can go below zero for a
	 * while. */
	account->unplaced_ns += (int64_t)(excess(now, at) - excess(cpu_ns, account->cpu_ns) - queued);
	if (account->blocked) {
		uint64_t certain = least(excess(still_until, at), unplaced(account));
		uint64_t share = found ? certain + (unplaced(account) - certain) / 2 : unplaced(account);

		if (account->stated_in) /* a WAITING record needs a later sample to end it */
			share = most(share, 2);
		at = least(at + share, now);
		emit_wait(writer, thread, at, share, &account->blockage);
	}
	if (queued) {
		struct captured_stack before =
			account->blocked ? account->blockage.stack : last_sampled(thread);

		emit(writer, thread, &before,
		     (struct sample){SELFPROF_RECORD_SAMPLE, least(at + queued, now), .weight = queued},
		     SELFPROF_STATE_RUNNABLE);
	}
	if (found) {
		emit_wait(writer, thread, now, unplaced(account), found);
		keep_blockage(thread, found);
	} else if (cpu_ns != account->cpu_ns &&
	           unplaced(account) > LOOKS_OF_GRACE * SECOND / settings.wall_frequency) {
		emit_wait(writer, thread, now, unplaced(account),
		          &(struct blockage){.stack = STACK_NOT_SEEN});
	}
	account->accounted_ns = now;
	account->cpu_ns = cpu_ns;
	account->runnable_ns = runnable_ns;
	account->stated_in = 0;
	account->blocked = found != NULL;
}

/* For a thread that has not run since it was found blocked. */
static void state_wait(struct writer *writer, struct thread *thread, uint64_t now)
{
	struct wait_account *account = account_of(thread);

	follow_dump(writer, account);
	account->last_look_ns = now;
	if (!account->stated_in &&
	    emit_blockage(writer, thread, &account->blockage,
	                  (struct sample){SELFPROF_RECORD_WAITING, .time = account->accounted_ns + 1}))
		account->stated_in = writer->generation;
}

static struct blockage *still_blocked(const struct thread *thread, uint64_t cpu_ns)
{
	struct wait_account *account = account_of(thread);

	return account->blocked && cpu_ns == account->cpu_ns ? &account->blockage : NULL;
}

static void look_at_lock(struct writer *writer, struct thread *waiter, uint64_t round_ns, bool still)
{
	const struct wait_account *account = account_of(waiter);
	struct lock_site lock = account->blockage.lock;

	if (account->stated_in != writer->generation)
		holders_locate(writer, lock.address);
	if (lock.layout != LAYOUT_UNKNOWN)
		holders_look(&(struct holders_round){writer, buffers, round_ns, event_index, still_blocked},
		             waiter, lock, still);
}

static void look_at(struct writer *writer, struct thread *thread, uint64_t round_ns)
{
	struct wait_account *account = account_of(thread);
	struct blockage found;
	struct labels labels;

	if (account->resumptions != resumptions)
		open_account(thread, clock_now());
	next_looks[thread->slot] = 0;
	uint64_t cpu_ns = task_cpu_ns(thread);
	if (!cpu_ns) /* it ended behind libc's back */
		return;
	if (still_blocked(thread, cpu_ns)) {
		look_at_lock(writer, thread, round_ns, true);
		state_wait(writer, thread, round_ns);
		if (threads_slot_count() > CROWD)
			next_looks[thread->slot] =
				round_ns + least(excess(round_ns, account->accounted_ns) / STILLNESS_SHARE,
			                         LONGEST_SKIP);
		return;
	}

	uint64_t now = clock_now();
	enum look_result result = task_find_blockage(thread, cpu_ns, buffers, &found, &labels);
	if (result == SEEN_NOTHING)
		note(writer,
		     "Some waits have no stack: /proc/self/task/TID/syscall could not be read, as happens after a change of user.");
	bool blocked = result == SEEN_BLOCKED || (result == SEEN_NOTHING && cpu_ns == account->cpu_ns);
	if (blocked && thread->tid == process.pid)
		title_record(writer, now);
	settle(writer, thread, now, cpu_ns, blocked ? &found : NULL);
	if (blocked)
		look_at_lock(writer, thread, round_ns, false);
}

static void close_account(struct writer *writer, struct thread *thread)
{
	struct wait_account *account = account_of(thread);
	uint64_t now = clock_now();

	if (account->resumptions != resumptions)
		return;
	settle(writer, thread, now, most(task_cpu_ns(thread), account->cpu_ns), NULL);
	emit_wait(writer, thread, now, unplaced(account), &(struct blockage){.stack = STACK_NOT_SEEN});
	account->unplaced_ns = 0;
	next_looks[thread->slot] = 0;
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
		__builtin_prefetch(account_of(due[count]), 1);
		__builtin_prefetch(&account_of(due[count++])->blocked, 1);
	}
	for (unsigned i = 0; i < count; i++) {
		if (recording)
			look_at(writer, due[i], now);
		else
			close_account(writer, due[i]);
	}
	lock_release(&threads_lock);
}

static void look_at_all(struct writer *writer, uint64_t now)
{
	bool was_recording = recording;

	store_relaxed(recording, usage_is_recording(now));
	if (!recording && !was_recording)
		return;
	if (!was_recording)
		add_atomic(resumptions, 1);
	capture_begin(writer, now);

	uint32_t generation = writer->generation;
	bool all = recording != was_recording || generation != stated_generation;
	for (unsigned slot = 0; slot < threads_slot_count(); slot += BATCH)
		look_at_batch(writer, slot, now, all);
	if (generation != stated_generation)
		dump_end_restating(generation);
	stated_generation = generation;
}

static uint64_t wall_serve(struct writer *writer, uint64_t now, bool first)
{
	static uint64_t due;
	uint64_t interval = SECOND / settings.wall_frequency;

	if (!buffers && !(buffers = thread_new()))
		return now + interval;
	if (first) {
		stated_generation = dump.header->sequence ? 0 : load_relaxed(dump.generation);
		due = now + interval / 2;
	} else if (now >= due) {
		look_at_all(writer, now);
		/* Uneven steps, so that periodic waits cannot stay out of sight. */
		due = most(due + interval * 3 / 4 + mix(now) % (interval / 2 + 1),
		           clock_now() + interval / 4);
	} else if (recording && stated_generation != load_relaxed(dump.generation)) {
		look_at_all(writer, now);
	}
	return recording && dump.header->flags & (SELFPROF_DUMP_FLIGHT | SELFPROF_DUMP_ROTATES)
	               ? least(due, now + NOTICE_DUMP_WITHIN)
	               : due;
}

static bool is_accounting(uint64_t now)
{
	return wall_is_wanted() && load_relaxed(recording) && !load_relaxed(dump.finished) &&
	       usage_is_recording(now);
}

static void wall_thread_end(struct thread *thread, uint64_t cpu_ns)
{
	(void)cpu_ns;
	if (!wall_is_wanted() || !is_accounting(clock_now()))
		return;
	capture_begin(&thread->writer, clock_now());
	lock_take(&threads_lock);
	close_account(&thread->writer, thread);
	lock_release(&threads_lock);
}

/* The last dump may be too new to have been told of the waits in progress. */
static void wall_flush(struct writer *writer, uint64_t now, bool ends)
{
	if (!ends || !is_accounting(now))
		return;
	capture_begin(writer, now);
	lock_take(&threads_lock);
	for (unsigned slot = 0; slot < threads_slot_count(); slot++) {
		struct thread *thread = threads_at(slot);
		const struct wait_account *account = thread ? account_of(thread) : NULL;

		if (thread && thread == this_thread)
			close_account(writer, thread);
		else if (thread && account->blocked && account->stated_in != writer->generation &&
		         account->resumptions == resumptions && task_cpu_ns(thread) == account->cpu_ns)
			state_wait(writer, thread, now);
	}
	lock_release(&threads_lock);
}

const struct source wall_source = {
	.take_event = wall_take_event,
	.flush = wall_flush,
	.thread_begin = wall_thread_begin,
	.thread_end = wall_thread_end,
	.needs_service = wall_is_wanted,
	.serve = wall_serve,
};
