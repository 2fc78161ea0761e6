/* Turns a signal into samples: what is owed, one walk, one record for each. */
#include "sample/handler.h"

#include <sys/prctl.h>

#include "base/process.h"
#include "sample/preamble.h"
#include "sample/records.h"
#include "sample/sources.h"
#include "sample/usage.h"
#include "unwind/libunwind.h"

#define FLUSH_EVERY 32 /* signals */
#define NAME_EVERY 128 /* ticks */
#define WARM_AFTER 2   /* ticks */
#define BUDGET_WINDOW (50 * MILLISECOND)
/* Longer than this, the handler was preempted rather than busy. */
#define LONGEST_CALL (2 * MILLISECOND)
#define MOST_SLOWDOWN 10

struct owed {
	uint64_t weight;
	uint8_t event, bits;
};

void sample_refresh_name(struct thread *thread, uint64_t now)
{
	char name[THREAD_NAME_SIZE] = "";

	if (sys(prctl, PR_GET_NAME, name) < 0 || strcmp(name, thread->name) == 0)
		return;
	memcpy(thread->name, name, sizeof name);
	writer_follow(&thread->writer);
	records_thread(&thread->writer, thread, now);
}

static int find_owed(struct thread *thread, bool by_timer, uint64_t now, struct owed owed[MOST_EVENTS + 2])
{
	int count = 0;

	if (by_timer) {
		uint64_t user_ns, system_ns;

		sources_take_tick(thread, &user_ns, &system_ns);
		if (user_ns)
			owed[count++] = (struct owed){user_ns, config.clock, SELFPROF_SAMPLE_TICK};
		if (system_ns)
			owed[count++] = (struct owed){system_ns, config.clock,
			                              SELFPROF_SAMPLE_TICK |
			                                      SELFPROF_SAMPLE_BITS(0, SELFPROF_STATE_KERNEL)};
	}
	for (int event = 0; event < config.event_count; event++) {
		uint64_t weight = sources_take_overflows(thread, event, !by_timer, now);

		if (weight)
			owed[count++] = (struct owed){weight, event, 0};
	}
	return count;
}

/* Returns how many were dealt with. */
static int store(struct thread *thread, const struct walk *walk, const struct owed *owed, int count,
                 uint64_t now)
{
	struct sample sample = {.type = SELFPROF_RECORD_SAMPLE, .time = now};
	int done = 0;

	records_begin(&thread->writer, now);
	if (!records_stack(&thread->writer, &thread->memo, walk, thread->labels, &sample.stack))
		return 0;
	store_relaxed(thread->last_stack, (uint64_t)sample.stack.generation << 32 | sample.stack.frame);
	store_relaxed(thread->last_labels, (uint64_t)sample.stack.generation << 32 | sample.stack.labels);
	store_relaxed(thread->last_bits, sample.stack.bits);
	for (uint32_t bits = sample.stack.bits; done < count; done++) {
		struct source *source = &thread->sources[owed[done].event];

		if (config.settings.max_samples && source->samples >= config.settings.max_samples)
			continue;
		sample.weight = owed[done].weight;
		sample.event = config.events[owed[done].event].index;
		sample.stack.bits = bits | owed[done].bits;
		if (!records_sample(&thread->writer, thread, &sample))
			break;
		if (unlikely(++source->samples == config.settings.max_samples))
			note(&thread->writer, NOTE_SAMPLE_LIMIT,
			     "Threads were not sampled after reaching SELFPROF_MAX_SAMPLES=%lu.",
			     source->samples);
	}
	return done;
}

static void record(struct thread *thread, const ucontext_t *context, const struct owed *owed, int count,
                   uint64_t now)
{
	struct walk walk = {.mode = config.settings.unwind,
	                    .stack = thread->stack,
	                    .frames = thread->frames,
	                    .capacity = config.settings.depth,
	                    .trail = thread->trail};
	struct registers registers;

	registers_from_context(&registers, context);
	stacks_prefetch(&thread->memo);
	__builtin_prefetch(thread->writer.at, 1);
	walk_stack(&walk, &registers);

	int done = store(thread, &walk, owed, count, now);
	for (int tries = 0; unlikely(done < count) && tries < 3 && writer_is_behind(&thread->writer); tries++)
		done += store(thread, &walk, owed + done, count - done, now);
	if (unlikely(done < count))
		usage_count_lost(count - done);
	if (unlikely(walk.end == SELFPROF_WALK_NO_RULE) && libunwind_was_missed())
		note(&thread->writer, NOTE_NO_LIBUNWIND,
		     "Some stacks needed libunwind, which could not be loaded; install it, or put a copy beside libselfprof.so.");
}

/* A handler slower than the period would starve the host. */
static void keep_to_budget(struct thread *thread, uint64_t now, uint64_t spent)
{
	uint64_t window = now - thread->budget_start_ns;

	thread->budget_spent_ns += spent;
	if (likely(window < BUDGET_WINDOW))
		return;
	if (thread->budget_spent_ns > window / 3 && thread->slowdown < MOST_SLOWDOWN) {
		thread->slowdown++;
		note(&thread->writer, NOTE_SLOWED,
		     "Sampling was slowed on some threads, where it took over a third of their time; the weights allow for it.");
	} else if (thread->budget_spent_ns < window / 12 && thread->slowdown) {
		thread->slowdown--;
	}
	thread->budget_start_ns = now;
	thread->budget_spent_ns = 0;
}

/* The ticks pay for the system calls, so that a sample of user time makes none. */
static void do_chores(struct thread *thread, uint64_t now)
{
	if (thread->ticks++ % NAME_EVERY == 0)
		sample_refresh_name(thread, now);
	if (thread->ticks == WARM_AFTER)
		stacks_warm_up();
	writer_prepare(&thread->writer);
}

void sample_take(struct thread *thread, const ucontext_t *context, bool by_timer)
{
	struct owed owed[MOST_EVENTS + 2];

	if (unlikely(thread->ended || load_relaxed(config.halted)))
		return;
	if (unlikely(load_relaxed(dump.finished))) {
		sources_close(thread);
		return;
	}
	uint64_t now = clock_now();
	bool recording = usage_is_recording(now);
	int count = find_owed(thread, by_timer, now, owed);

	if (recording && count)
		record(thread, context, owed, count, now);
	if (recording && by_timer)
		do_chores(thread, now);
	sources_update(thread, recording, now);

	if (by_timer || !recording || !thread->has_timer)
		usage_refresh(now, recording);
	if (!recording)
		return;

	uint64_t spent = least(clock_now() - now, LONGEST_CALL);
	keep_to_budget(thread, now, spent);
	thread->handler_ns += spent;
	if (++thread->handler_calls >= FLUSH_EVERY)
		usage_flush(thread);
}
