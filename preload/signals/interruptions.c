/* Finds out what became of the system call that a tick met, and what would have. */
#include "signals/interruptions.h"

#include <errno.h>

#include "signals/actions.h"
#include "signals/masks.h"
#include "sources/tick.h"

#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif

#define INSTRUCTION_SIZE (sizeof ARCH_CALL_INSTRUCTION - 1)
/* libc's frames under an override take less than this, and a signal frame more. */
#define SLEEP_DEPTH 1024
/* How far alignment can move a signal frame. */
#define FRAME_LEEWAY 128UL
#define FIRST_QUEUED_SIGNAL 32

/* A thread gets these for what it does itself, and so not while it sleeps. */
#define FAULTS                                                                                  \
	(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE) |   \
	 signal_bit(SIGTRAP) | signal_bit(SIGSYS) | signal_bit(SIGABRT) | signal_bit(SIGPIPE) | \
	 signal_bit(SIGXFSZ))

static memory_any_word *word_at(void *context, size_t offset)
{
	return (memory_any_word *)((char *)context + offset);
}

static memory_any_word *register_of(void *context, int dwarf_number)
{
	return word_at(context, arch_context_offset(dwarf_number));
}

static bool has_call_at(uintptr_t address)
{
	char code[INSTRUCTION_SIZE];

	return memory_copy(code, address, sizeof code) &&
	       memcmp(code, ARCH_CALL_INSTRUCTION, sizeof code) == 0;
}

/* gVisor on x86-64 replaces a call, and the move of its number, by a jump that leaves no mark in registers.
 */
static bool follows_gvisor_jump(uintptr_t pc)
{
	char code[7];

	return tick_strays() && memory_copy(code, pc - sizeof code, sizeof code) &&
	       memcmp(code, "\xff\x24\x25", 3) == 0;
}

/* The calls that can wait, and that a handler without SA_RESTART ends. Others, such as clone and futexes that
 * inherit priority, restart whatever the handler. */
static bool follows_sa_restart(ucontext_t *context)
{
	int futex_operation = (int)*register_of(context, ARCH_CALL_SECOND) & FUTEX_CMD_MASK;

	switch (*register_of(context, ARCH_CALL_NUMBER)) {
	case SYS_futex:
		return futex_operation == FUTEX_WAIT || futex_operation == FUTEX_WAIT_BITSET;
#ifdef SYS_open
	case SYS_open:
	case SYS_creat:
#endif
	case SYS_openat:
	case SYS_openat2:
	case SYS_read:
	case SYS_readv:
	case SYS_pread64:
	case SYS_preadv:
	case SYS_preadv2:
	case SYS_write:
	case SYS_writev:
	case SYS_pwrite64:
	case SYS_pwritev:
	case SYS_pwritev2:
	case SYS_ioctl:
	case SYS_fcntl:
	case SYS_flock:
	case SYS_wait4:
	case SYS_waitid:
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_tee:
	case SYS_vmsplice:
	case SYS_mq_timedsend:
	case SYS_mq_timedreceive:
	case SYS_getrandom:
	case SYS_futex_waitv:
		return true;
	default:
		return false;
	}
}

/* The calls that any handler ends, and that are made again as they were if none runs. */
static bool ends_after_any_handler(ucontext_t *context)
{
	switch (*register_of(context, ARCH_CALL_NUMBER)) {
#ifdef SYS_pause
	case SYS_pause:
	case SYS_select:
#endif
	case SYS_pselect6:
	case SYS_ppoll:
	case SYS_rt_sigsuspend:
	case SYS_clock_nanosleep:
	case SYS_msgrcv:
	case SYS_msgsnd:
		return true;
	default:
		return false;
	}
}

/* The signal whose handler the kernel will enter first, or 0. Signals must be blocked. */
static int first_due(signal_mask blocked, struct host_action *action)
{
	signal_mask pending = 0;
	bool wrapped;

	sys(rt_sigpending, &pending, sizeof pending);
	/* A pending signal of the kind that we are sampled with is most likely a sample. */
	if (thread_signals.sampled_with == signals.spare)
		blocked |= signals.spare_bit;
	for (pending &= ~blocked; pending; pending &= pending - 1) {
		int signal = __builtin_ctzll(pending) + 1;

		if ((*action = actions_in_force(signal, &wrapped)).handler)
			return signal;
	}
	return 0;
}

bool interruptions_are_due(signal_mask blocked)
{
	signal_mask before = signals_block_all();
	bool due = first_due(blocked, &(struct host_action){0});

	signals_restore(before);
	return due;
}

/* When our handler blocked the process's signal here, the kernel offered it to another thread. */
static void claim(int signal)
{
	signal_mask wanted = signal_bit(signal);
	siginfo_t info;

	if (signal < FIRST_QUEUED_SIGNAL && threads_slot_count() > 1 &&
	    sys(rt_sigtimedwait, &wanted, &info, &(struct timespec){0}, sizeof wanted) == signal)
		sys(rt_tgsigqueueinfo, process.pid, sys_gettid(), signal, &info);
}

/* `copy` is of the start of what may be a signal frame's context, at `address`. */
static bool is_same_moment(void *copy, uintptr_t address, ucontext_t *context)
{
	const size_t offsets[] = {ARCH_CONTEXT_PC, arch_context_offset(ARCH_SP),
	                          arch_context_offset(ARCH_CALL_RESULT)};
	uintptr_t mark_offset = arch_mark_offset(context), mark;

	for (size_t i = 0; i < COUNT_OF(offsets); i++)
		if (*word_at(copy, offsets[i]) != *word_at(context, offsets[i]))
			return false;
	return !mark_offset || !memory_copy(&mark, address + mark_offset, sizeof mark) ||
	       mark == *word_at(context, mark_offset);
}

/* Whether a handler has just run on the interrupted stack, and the tick met its return. Its frame then still
 * lies there, as far below the stack pointer as ours is from the top of our stack. When in doubt, yes. */
static bool finds_handler_frame(const struct thread *thread, ucontext_t *context)
{
	uintptr_t sp = *register_of(context, ARCH_SP), depth = (uintptr_t)thread - (uintptr_t)context;
	uintptr_t start = sp - ARCH_RED_ZONE - depth - FRAME_LEEWAY;
	char copy[2 * FRAME_LEEWAY + ARCH_CONTEXT_PC + sizeof sp];

	if (!thread_on_signal_stack(thread, (uintptr_t)context) || thread_on_signal_stack(thread, sp) ||
	    !memory_copy(copy, start, sizeof copy))
		return true;
	for (size_t at = 0; at <= 2 * FRAME_LEEWAY; at += sizeof sp)
		if (is_same_moment(copy + at, start + at, context))
			return true;
	return false;
}

/* The kernel prefers the first thread for a signal to the process, and programs count on that. */
static bool may_have_been_passed_over(const struct thread *thread)
{
	return thread->tid == process.pid && threads_slot_count() > 1;
}

/* Whether a handler may have run and left no trace: on our stack, or on another thread. */
static bool may_have_missed_handler(const struct thread *thread, signal_mask blocked)
{
	for (signal_mask open = ~(blocked | FAULTS | LIBC_SIGNALS); open; open &= open - 1) {
		bool wrapped;
		struct host_action action = actions_in_force(__builtin_ctzll(open) + 1, &wrapped);

		if (action.handler && !wrapped &&
		    (may_have_been_passed_over(thread) || action.flags & SA_ONSTACK))
			return true;
	}
	return false;
}

static void fail_rewound(ucontext_t *context)
{
	*word_at(context, ARCH_CONTEXT_PC) += INSTRUCTION_SIZE;
	*register_of(context, ARCH_CALL_RESULT) = (uintptr_t)-EINTR;
}

static bool mend_restarted(const struct thread *thread, ucontext_t *context, bool first)
{
	uintptr_t pc = *word_at(context, ARCH_CONTEXT_PC);
	signal_mask blocked = *mask_of(&context->uc_sigmask);
	struct host_action action = {0};
	int signal = first_due(blocked, &action);

	/* A tick in user mode can find a loop at this very instruction, with the last call's registers. */
	if (first && !(tick_fell_in_kernel(thread) && has_call_at(pc)))
		return false;
	if (!signal)
		return true;
	claim(signal);
	if (!(action.flags & SA_RESTART))
		fail_rewound(context);
	return false;
}

static bool judge_failed(const struct thread *thread, ucontext_t *context, uintptr_t call, bool first)
{
	struct sleep_watch *sleep = &thread_signals.sleep;
	signal_mask blocked = *mask_of(&context->uc_sigmask);
	int signal = first_due(blocked, &(struct host_action){0});

	if (first && !has_call_at(call) && !follows_gvisor_jump(call + INSTRUCTION_SIZE))
		return false;
	if (signal)
		claim(signal);
	sleep->met_sample = true;
	if (signal ||
	    (first && (finds_handler_frame(thread, context) || may_have_missed_handler(thread, blocked))))
		sleep->by_handler = true;
	return !sleep->by_handler;
}

void interruptions_end_rewound(int signal, ucontext_t *context)
{
	uintptr_t pc = *word_at(context, ARCH_CONTEXT_PC);
	bool wrapped;

	if (load_relaxed(profiler.halted) || !arch_may_return_to(context, pc + INSTRUCTION_SIZE) ||
	    !has_call_at(pc))
		return;
	if (ends_after_any_handler(context) ||
	    (follows_sa_restart(context) && !(actions_in_force(signal, &wrapped).flags & SA_RESTART)))
		fail_rewound(context);
}

static bool is_in_sleep(ucontext_t *context)
{
	return thread_signals.sleep.frame - *register_of(context, ARCH_SP) < SLEEP_DEPTH;
}

void interruptions_excuse(ucontext_t *context)
{
	uintptr_t pc = *word_at(context, ARCH_CONTEXT_PC);
	bool failed = *register_of(context, ARCH_CALL_RESULT) == (uintptr_t)-EINTR ||
	              (*register_of(context, ARCH_CALL_NUMBER) == SYS_restart_syscall && has_call_at(pc));

	if (failed && is_in_sleep(context) && !interruptions_are_due(*mask_of(&context->uc_sigmask)))
		thread_signals.sleep.met_sample = true;
}

bool interruptions_mend(const struct thread *thread, ucontext_t *context, bool on_tick, bool first)
{
	uintptr_t pc = *word_at(context, ARCH_CONTEXT_PC);
	/* An event that each sleep fires would have it made again without end. */
	bool in_sleep = is_in_sleep(context) && (on_tick || !events.fire_in_kernel);

	if (*register_of(context, ARCH_CALL_RESULT) == (uintptr_t)-EINTR &&
	    (arch_may_return_to(context, pc) || tick_strays()))
		return in_sleep && judge_failed(thread, context, pc - INSTRUCTION_SIZE, first);
	if (!arch_may_return_to(context, pc + INSTRUCTION_SIZE))
		return false;
	/* The kernel had arranged for the sleep to go on, but the return from any handler makes that fail. */
	if (*register_of(context, ARCH_CALL_NUMBER) == SYS_restart_syscall)
		return in_sleep && judge_failed(thread, context, pc, first);
	return on_tick && follows_sa_restart(context) && mend_restarted(thread, context, first);
}
