/* A thread's real alternate stack is ours, because the host's may be too small to take a sample on. When a
 * host's handler belongs elsewhere, the kernel's signal frame is copied there and the handler entered on the
 * copy. Nothing of ours stays underneath, so the handler can return, longjmp or throw as it likes. */
#include "signals/deliver.h"

#include <errno.h>

#include "common/base/process.h"
#include "signals/actions.h"
#include "signals/interruptions.h"
#include "signals/steering.h"

#define FRAME_ALIGNMENT 64 /* of the vector state within it */
#define INFO_NEAR_CONTEXT 1024UL
#define FLAG_AUTODISARM (1u << 31)
#define KERNEL_SMALLEST_STACK (ARCH_HAS_LINK_REGISTER ? 5120 : 2048)

static bool is_on(const stack_t *stack, uintptr_t sp)
{
	return !(stack->ss_flags & SS_DISABLE) && sp - (uintptr_t)stack->ss_sp - 1 < stack->ss_size;
}

static uintptr_t interrupted_sp(const ucontext_t *context)
{
	return *(const memory_any_word *)((const char *)context + arch_context_offset(ARCH_SP));
}

/* The top of the room for the handler's frame, or 0 if it is well where it is. */
static uintptr_t choose_place(const struct thread *thread, const ucontext_t *context, bool wants_alternate)
{
	uintptr_t sp = interrupted_sp(context);

	if (!thread || !thread_on_signal_stack(thread, (uintptr_t)context) ||
	    thread_on_signal_stack(thread, sp))
		return 0;
	/* Go asks the kernel for the alternate stack, finds ours, and expects its handlers there. */
	if (wants_alternate && thread->host_stack.ss_flags & SS_DISABLE)
		return 0;
	if (wants_alternate && !is_on(&thread->host_stack, sp))
		return (uintptr_t)thread->host_stack.ss_sp + thread->host_stack.ss_size;
	return sp - ARCH_RED_ZONE;
}

/* The mask is not a local, whose address would rule out the tail call. */
static void land(int signal, siginfo_t *info, void *context, handler_function *handler, signal_mask mask)
{
	static __thread signal_mask wanted;

	wanted = mask;
	sys(rt_sigprocmask, SIG_SETMASK, &wanted, NULL, sizeof wanted);
	handler(signal, info, context);
}

/* The spare is never really blocked, so one that arrives during the host's handler is deferred until this has
 * returned, or until a jump out of it restores the mask. */
static void land_with_spare_blocked(int signal, siginfo_t *info, void *context, handler_function *handler,
                                    signal_mask mask)
{
	bool was_blocked = thread_signals.spare_blocked, was_inside = thread_signals.in_spare_handler;

	thread_signals.spare_blocked = true;
	thread_signals.in_spare_handler = was_inside || !was_blocked;
	land(signal, info, context, handler, mask);
	signals_block_all();
	thread_signals.spare_blocked = was_blocked;
	thread_signals.in_spare_handler = was_inside;
	if (!was_blocked)
		signals_unblock_spare();
}

typedef __typeof__(land) land_function;

__attribute__((noreturn)) static void enter_at(uintptr_t top, land_function *lander, int signal,
                                               siginfo_t *info, ucontext_t *context, void *trampoline,
                                               void *handler, signal_mask mask)
{
	char *frame = arch_signal_frame(info, context), *end = (char *)this_thread;
	intptr_t distance = (intptr_t)((top - (uintptr_t)end) & -(uintptr_t)FRAME_ALIGNMENT);
	ucontext_t *moved = (ucontext_t *)((char *)context + distance);
	const long arguments[] = {signal, (long)info + distance, (long)moved, (long)handler, (long)mask};

	memcpy(frame + distance, frame, end - frame);
	arch_signal_frame_moved(moved, distance);
	arch_enter_signal_frame(frame + distance, trampoline, lander, arguments);
}

void deliver_wrapped(int signal, siginfo_t *info, void *context)
{
	handler_function *handler = actions_for_delivery(signal).handler;
	/* A runtime that chains handlers may call this as a function, with anything for a context. */
	bool by_kernel =
		arch_signal_frame(info, context) ==
			(char *)__builtin_dwarf_cfa() - (ARCH_HAS_LINK_REGISTER ? 0 : sizeof(void *)) &&
		(uintptr_t)info - (uintptr_t)context + INFO_NEAR_CONTEXT < 2 * INFO_NEAR_CONTEXT;

	if (by_kernel && steering_receive(info)) {
		interruptions_end_rewound(signal, context);
	} else if (by_kernel && steering_send_on(signal, info)) {
		interruptions_excuse(context);
		return;
	}

	uintptr_t top =
		by_kernel && !load_relaxed(profiler.halted) ? choose_place(this_thread, context, true) : 0;
	thread_signals.sleep.by_handler = true;
	if (top)
		enter_at(top, land, signal, info, context, __builtin_return_address(0), handler,
		         signals_block_all());
	handler(signal, info, context);
}

static void take_default_action(int signal, const siginfo_t *info)
{
	/* The first process of a PID namespace is not ended by a signal that it has no handler for. */
	if (signal == SIGURG || signal == SIGWINCH || sys_getpid() == 1)
		return;
	sys(rt_sigaction, signal, &(struct kernel_action){.handler = SIG_DFL}, NULL, sizeof(signal_mask));
	signals_send_again(signal, info);
}

bool deliver_fatal_breakpoint(const siginfo_t *info, ucontext_t *context)
{
	signal_mask *mask = mask_of(&context->uc_sigmask);
	bool wrapped;

	if (!signals_is_breakpoint(info) || (actions_in_force(SIGTRAP, &wrapped).handler &&
	                                     !(mask_seen_by_host(*mask) & signal_bit(SIGTRAP))))
		return false;
	if (sys_getpid() == 1) /* only a real one ends the first process of a PID namespace */
		__asm__ volatile(ARCH_BREAKPOINT);
	*mask &= ~signal_bit(SIGTRAP);
	take_default_action(SIGTRAP, info);
	return true;
}

void deliver_owned(int signal, siginfo_t *info, ucontext_t *context, void *trampoline)
{
	if (!actions_is_owned(signal)) { /* released meanwhile: the kernel can do this itself */
		signals_send_again(signal, info);
		return;
	}
	struct host_action action = actions_for_delivery(signal);
	if (action.handler == SIG_DFL)
		take_default_action(signal, info);
	if (action.handler == SIG_DFL || action.handler == SIG_IGN)
		return;

	thread_signals.sleep.by_handler = true;
	signal_mask added = action.mask | (action.flags & SA_NODEFER ? 0 : signal_bit(signal));
	signal_mask mask =
		*mask_of(&context->uc_sigmask) |
		(thread_signals.sampled_with ? mask_to_real(added, thread_signals.sampled_with) : added);
	uintptr_t top = choose_place(this_thread, context, action.flags & SA_ONSTACK);
	land_function *lander =
		thread_signals.sampled_with && added & signals.spare_bit && signal == signals.spare
			? land_with_spare_blocked
			: land;
	if (top)
		enter_at(top, lander, signal, info, context, trampoline, action.handler, mask);
	lander(signal, info, context, action.handler, mask);
}

bool deliver_is_on_host_stack(void)
{
	return this_thread && is_on(&this_thread->host_stack, (uintptr_t)__builtin_frame_address(0));
}

int deliver_change_stack(const stack_t *stack, stack_t *old)
{
	struct thread *thread = this_thread;
	bool in_use = deliver_is_on_host_stack();

	if (!thread || load_relaxed(profiler.halted) || profiler.under_valgrind ||
	    (stack && !process_is_ours()))
		return (int)sys(sigaltstack, stack, old);

	stack_t was = thread->host_stack, wanted = stack ? *stack : was;
	int mode = (int)(wanted.ss_flags & ~FLAG_AUTODISARM);
	if (stack && in_use && !(was.ss_flags & FLAG_AUTODISARM))
		return -EPERM;
	if (stack && mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE)
		return -EINVAL;
	if (stack && mode != SS_DISABLE && wanted.ss_size < KERNEL_SMALLEST_STACK)
		return -ENOMEM;
	if (stack) {
		signal_mask before = signals_block_all();

		wanted.ss_flags &= ~SS_ONSTACK;
		thread->host_stack = mode == SS_DISABLE ? (stack_t){.ss_flags = wanted.ss_flags} : wanted;
		signals_restore(before);
	}
	if (old && in_use)
		*old = was.ss_flags & FLAG_AUTODISARM ? (stack_t){.ss_flags = SS_DISABLE}
		                                      : (stack_t){was.ss_sp, SS_ONSTACK, was.ss_size};
	else if (old)
		*old = was;
	return 0;
}
