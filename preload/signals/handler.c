/* Takes a sample for a signal of the profiler's, and passes any other to the host. */
#include "signals/handler.h"

#include "capture/usage.h"
#include "signals/actions.h"
#include "signals/deliver.h"
#include "signals/interruptions.h"
#include "signals/migration.h"
#include "signals/steering.h"
#include "sources/sampler.h"

/* What a sample may need below the signal frame, libunwind included. */
#define ROOM_TO_WORK (48 << 10)

static claim_function *claim_thread;

struct handler_work {
	struct thread *thread;
	ucontext_t *context;
	bool on_tick;
};

static void do_work(void *argument)
{
	struct handler_work *work = argument;
	bool unsettled = !load_relaxed(profiler.halted) &&
	                 interruptions_mend(work->thread, work->context, work->on_tick, true);

	sampler_run(work->thread, work->context, work->on_tick);
	signals_settle(mask_of(&work->context->uc_sigmask));
	if (unlikely(unsettled))
		interruptions_mend(work->thread, work->context, work->on_tick, false);
}

static void pass_to_host(int signal, siginfo_t *info, ucontext_t *context, void *trampoline)
{
	signal_mask *mask = mask_of(&context->uc_sigmask);
	bool unseen = thread_signals.sampled_with == signals.primary && signal == signals.primary &&
	              *mask & signals.spare_bit;

	if (deliver_fatal_breakpoint(info, context))
		return;
	steering_receive(info);
	add_atomic(signals.intercepted, 1);
	if (signal == signals.primary && process_is_ours()) {
		signals_want_primary();
		signals_settle(mask);
	}
	if (unseen &&
	    *mask & signals.primary_bit) { /* now that it is really blocked here, the kernel does the rest */
		signals_send_again(signal, info);
	} else if (signal == signals.spare && thread_signals.sampled_with && thread_signals.spare_blocked) {
		steering_defer_spare(info);
		interruptions_excuse(context);
	} else {
		deliver_owned(signal, info, context, trampoline);
	}
}

/* A host that sets its alternate stack behind libc's back gets only the kernel's frame on it. */
static void work_from_another_stack(struct handler_work *work)
{
	if (profiler.under_valgrind && !work->context->uc_stack.ss_size)
		do_work(work);
	else
		arch_call_on_stack(work->thread, do_work, work);
}

ARCH_HANDLER static void signals_on_signal(int signal, siginfo_t *info, void *context)
{
	if (unlikely(!signals_is_ours(signal, info))) {
		pass_to_host(signal, info, context, __builtin_return_address(0));
		return;
	}

	struct handler_work work = {this_thread, context, info->si_code == SI_TIMER};
	if (unlikely(!work.thread) &&
	    (load_relaxed(profiler.halted) || !(work.thread = claim_thread(context))))
		return;
	if (!thread_on_signal_stack(work.thread, (uintptr_t)&work))
		work_from_another_stack(&work);
	else if (likely((char *)&work - thread_signal_stack(work.thread) >= ROOM_TO_WORK))
		do_work(&work);
	else if (!load_relaxed(profiler.halted))
		usage_count_lost(1);
}

void signals_start(claim_function *claim, bool debugged)
{
	claim_thread = claim;
	signals.primary = (int)settings.signal;
	signals.spare = signals.primary == SIGSTKFLT ? SIGPWR : SIGSTKFLT;
	if (debugged) /* gdb has no name for SIGSTKFLT, and stops at each; these two it passes on in silence
	               */
		signals.spare = signals.primary == SIGVTALRM ? SIGPROF : SIGVTALRM;
	signals.primary_bit = signal_bit(signals.primary);
	signals.spare_bit = signal_bit(signals.spare);
	signals.primary_wanted = actions_start(signals_on_signal, deliver_wrapped);
	store_release(signals.active, true);
}
