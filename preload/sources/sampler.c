/* Turns a signal into samples: what has built up, one walk, one record for each. */
#include "sources/sampler.h"

#include "capture/capture.h"
#include "capture/preamble.h"
#include "capture/title.h"
#include "capture/unreached.h"
#include "capture/usage.h"
#include "sources/holders.h"
#include "sources/kernel_frames.h"
#include "sources/registry.h"

#define FLUSH_EVERY 32 /* signals */
#define NAME_EVERY 128 /* ticks */
#define TITLE_EVERY 16 /* ticks */
#define WARM_AFTER 2   /* ticks */
#define BUDGET_WINDOW (50 * MILLISECOND)
/* Longer than this, the handler was preempted rather than busy. */
#define LONGEST_CALL (2 * MILLISECOND)
#define MOST_SLOWDOWN 10

static void record(struct thread *thread, const ucontext_t *context, const struct charge *charges, int count,
                   uint64_t now)
{
	struct captured_stack stack;
	struct registers registers;

	registers_from_context(&registers, context);
	capture_stack(&stack, thread, thread, &registers);
	for (const struct charge *charge = charges; charge < charges + count; charge++) {
		const struct sample sample = {SELFPROF_RECORD_SAMPLE, now, charge->weight, charge->event,
		                              .bits = charge->bits};

		if (thread_has_enough(thread, charge->event))
			continue;
		if (!(unlikely(settings.kernel) &&
		      SELFPROF_SAMPLE_STATE(sample.bits) == SELFPROF_STATE_KERNEL &&
		      kernel_frames_emit(thread, &stack, &registers, &sample)) &&
		    !capture_emit(&thread->writer, thread, &stack, &sample, now))
			continue;
		if (unlikely(events.has_waits) && charge->event == events.clock)
			holders_mark_sample(thread, &stack, &sample);
		if (unlikely(++thread->samples[charge->event] == settings.max_samples))
			note(&thread->writer,
			     "Threads were not sampled after reaching SELFPROF_MAX_SAMPLES=%lu.",
			     settings.max_samples);
	}
	store_relaxed(thread->last_stack, (uint64_t)stack.ids.generation << 32 | stack.ids.frame);
	store_relaxed(thread->last_labels, (uint64_t)stack.ids.generation << 32 | stack.ids.labels);
	store_relaxed(thread->last_bits, stack.ids.bits);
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
		note(&thread->writer,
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
	if (thread->ticks % TITLE_EVERY == 1)
		title_record(&thread->writer, now);
	if (thread->ticks++ % NAME_EVERY == 0)
		capture_own_name(thread, now);
	if (thread->ticks == WARM_AFTER && !profiler.has_own_filter)
		stacks_warm_up();
	unreached_write(&thread->writer);
	if (unlikely(capture_follower))
		capture_follower(now, false);
	writer_prepare(&thread->writer);
}

void sampler_run(struct thread *thread, const ucontext_t *context, bool on_tick)
{
	struct charge charges[MOST_CHARGES];

	if (unlikely(thread->ended || load_relaxed(profiler.halted)))
		return;
	if (unlikely(load_relaxed(dump.finished))) {
		sources_close(thread);
		return;
	}
	uint64_t now = clock_now();
	bool recording = usage_is_recording(now);
	thread->balance.pc = *(const memory_any_word *)((const char *)context + ARCH_CONTEXT_PC);
	int count = sources_collect(thread, on_tick, now, charges);

	if (recording && count)
		record(thread, context, charges, count, now);
	if (recording && on_tick)
		do_chores(thread, now);
	sources_update(thread, recording, now);

	if (on_tick || !recording || !thread->has_tick)
		usage_refresh(now, recording);
	if (!recording)
		return;

	thread->balance.last_pc = thread->balance.pc;
	thread->balance.returned_ns = clock_now();
	uint64_t spent = least(thread->balance.returned_ns - now, LONGEST_CALL);
	keep_to_budget(thread, now, spent);
	thread->handler_ns += spent;
	if (++thread->handler_calls >= FLUSH_EVERY)
		usage_flush(thread);
}
