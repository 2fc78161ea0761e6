/* The start and end of threads. */
#include "lifecycle/threads.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "capture/capture.h"
#include "capture/preamble.h"
#include "capture/profiler.h"
#include "capture/usage.h"
#include "common/base/process.h"
#include "signals/actions.h"
#include "signals/migration.h"
#include "sources/registry.h"
#include "sources/service.h"

/* The kernel keeps at least this much free for the first thread's stack, whatever its limit. */
#define MAIN_STACK_GAP (128 << 20)
/* Of a thread's stack size, this much may lie above its pthread_t. */
#define STACK_SLACK (8 << 10)
/* libc keeps this many keys' values in the thread itself, and allocates for the rest. */
#define INLINE_KEYS 32

extern void *__libc_stack_end;

/* Of glibc 2.32. NEXT would look for it again at each call, through libraries that may be unloading. */
extern int get_own_mask(const pthread_attr_t *, sigset_t *) __asm__("pthread_attr_getsigmask_np")
	__attribute__((weak));

static pthread_key_t key;
static uint32_t last_id;
static int alive; /* threads that are taken on, or created and about to be */

static struct stack_range own_stack(size_t size)
{
	struct rlimit limit = {0};

	/* libc puts a thread's own structure at the top of its stack. */
	if (size > STACK_SLACK)
		return (struct stack_range){pthread_self() - size + STACK_SLACK, pthread_self()};
	if (size || sys_gettid() != process.pid || sys(prlimit64, 0, RLIMIT_STACK, NULL, &limit) < 0)
		return (struct stack_range){0};
	return (struct stack_range){
		(uintptr_t)__libc_stack_end -
			most(limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur, MAIN_STACK_GAP),
		(uintptr_t)__libc_stack_end + 2 * sizeof(void *)};
}

bool threads_list(struct thread *thread, pid_t tid, bool is_new)
{
	thread->tid = tid;
	thread->id = add_atomic(last_id, 1);
	thread->start_ns = clock_now();
	thread->random = mix(thread->start_ns ^ (uint64_t)tid << 40);
	if (!is_new)
		thread->start_cpu_ns = clock_read(thread_clock(tid, CLOCK_EXACT));
	sources_thread_begin(thread, is_new);
	lock_take(&threads_lock);
	bool listed = thread_register(thread);
	lock_release(&threads_lock);
	return listed;
}

static stack_t own_signal_stack(const struct thread *thread)
{
	return (stack_t){.ss_sp = thread_signal_stack(thread), .ss_size = SIGNAL_STACK_SIZE};
}

static void bind_to_caller(struct thread *thread, signal_mask *mask)
{
	this_thread = thread;
	thread->labels = &this_threads_labels;
	thread->handle = pthread_self();
	signals_attach(mask);
}

/* `mask` comes in as the host sees it. */
static bool attach(struct thread *thread, bool is_new, size_t stack_size, signal_mask *mask)
{
	stack_t ours = own_signal_stack(thread);

	thread->stack = own_stack(stack_size);
	sys(prctl, PR_GET_NAME, thread->name);
	if (sys(sigaltstack, profiler.under_valgrind ? NULL : &ours, &thread->host_stack) < 0)
		return false;
	if (!threads_list(thread, sys_gettid(), is_new)) {
		sys(sigaltstack, &thread->host_stack, NULL);
		return false;
	}
	bind_to_caller(thread, mask);
	return true;
}

static void begin_sampling(void *thread)
{
	sources_update_now(thread);
}

static void announce_and_begin(void *argument)
{
	struct thread *thread = argument;

	capture_thread(&thread->writer, thread, thread->start_ns);
	begin_sampling(thread);
}

static void note_missed(void)
{
	struct writer writer = {0};

	note(this_thread ? &this_thread->writer : &writer,
	     "Some threads were not sampled: there was no memory or address space for them.");
	writer_release(&writer);
}

/* Other keys' destructors are the host's work too, so this one asks to be called again after them. */
static void on_thread_end(void *rounds)
{
	if ((uintptr_t)rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1)
		pthread_setspecific(key, (char *)rounds + 1);
	else
		threads_leave();
}

static void watch_for_end(void)
{
	pthread_setspecific(key, (void *)1);
}

/* Hosts read keys that they have yet to make, and count on finding nothing under key 0. So the host gets the
 * numbers that it would have had, and ours is the last whose value needs no allocation. */
static void make_key(void)
{
	pthread_key_t passed[INLINE_KEYS];
	int count = 0;

	while (pthread_key_create(&key, on_thread_end) == 0 && key < INLINE_KEYS - 1)
		passed[count++] = key;
	while (count--)
		pthread_key_delete(passed[count]);
}

/* Likewise a timer_t that has yet to be made names timer 0, which must not be ours. The kernel counts up, and
 * uses a number even on a request that it then refuses. */
static void pass_over_first_timer(void)
{
	sys(timer_create, CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = -1}, &(int){0});
}

void threads_start(signal_mask *mask)
{
	struct thread *thread = thread_new();

	make_key();
	pass_over_first_timer();
	if (!thread || !attach(thread, false, 0, mask)) {
		note(NULL, "The first thread was not sampled: there was no memory or address space for it.");
		return;
	}
	alive = 1;
	watch_for_end();
	begin_sampling(thread);
}

void threads_restart(bool followed, signal_mask *mask)
{
	struct thread *thread = this_thread;

	threads_after_fork(thread);
	signals_after_fork();
	last_id = 0;
	alive = thread != NULL;
	if (!thread)
		return;
	thread->ended = !followed;
	if (followed)
		pass_over_first_timer();
	if (followed && threads_list(thread, process.pid, false))
		begin_sampling(thread);
	signals_settle(mask);
}

void threads_suspend(void)
{
	if (!this_thread || this_thread->ended)
		return;
	sources_close(this_thread);
	signals_drain(this_thread->signal);
	usage_flush(this_thread);
}

void threads_resume(void)
{
	if (this_thread && !this_thread->ended)
		thread_call_with_room(begin_sampling, this_thread);
}

void threads_renew_events(void)
{
	if (!this_thread || !profiler_is_on() || !process_is_ours())
		return;
	signal_mask before = signals_block_all();
	sources_close(this_thread);
	threads_resume();
	sources_renew();
	signals_restore(before);
}

static void end(void *argument)
{
	struct thread *thread = argument;

	if (thread->ended)
		return;
	thread->ended = true;
	/* Before its event is closed, which can take longer than a trivial thread's work. */
	uint64_t cpu_ns = excess(clock_read(thread_clock(0, CLOCK_EXACT)), thread->start_cpu_ns);
	sources_close(thread);
	sources_thread_end(thread, cpu_ns);
	lock_take(&threads_lock);
	thread_unregister(thread);
	lock_release(&threads_lock);
	if (load_relaxed(dump.finished))
		return;

	uint64_t now = clock_now();
	usage_flush(thread);
	if (thread->ticks) /* otherwise it was too brief to have been renamed behind libc's back */
		capture_own_name(thread, now);
	capture_thread_exit(thread, now, cpu_ns);
}

void threads_end_last(void)
{
	if (this_thread)
		end(this_thread);
}

void threads_leave(void)
{
	struct thread *thread = this_thread;

	if (!thread || load_relaxed(profiler.halted) || !process_is_ours())
		return;
	signal_mask before = signals_block_all();
	thread_call_with_room(end, thread);
	signals_detach(&before);
	this_thread = NULL;
	/* The kernel refuses while the thread is on our stack, as when a handler there ends it; then that
	 * must stay. */
	if (profiler.under_valgrind || sys(sigaltstack, &thread->host_stack, NULL) == 0)
		thread_free(thread);
	signals_restore(before);
	if (add_atomic(alive, -1) == 0)
		service_stop();
}

struct thread_task threads_enter(struct thread *thread)
{
	struct thread_task task = thread->start.task;
	signal_mask mask = signals_block_all();

	if (thread->start.mask_is_real)
		mask = mask_to_host(mask, thread->start.spare_blocked);
	if (profiler_is_on() && attach(thread, true, thread->start.stack_size, &mask)) {
		thread_call_with_room(announce_and_begin, thread);
	} else {
		thread_free(thread);
		add_atomic(alive, -1);
	}
	signals_restore(mask);
	if (this_thread)
		watch_for_end();
	return task;
}

static size_t stack_size_of(const pthread_attr_t *attributes)
{
	pthread_attr_t defaults;
	size_t size = 1;

	if (!attributes)
		pthread_attr_init(&defaults);
	pthread_attr_getstacksize(attributes ? attributes : &defaults, &size);
	return size;
}

static bool has_own_mask(const pthread_attr_t *attributes)
{
	sigset_t mask;

	return attributes && get_own_mask && get_own_mask(attributes, &mask) == 0;
}

struct thread *threads_prepare(void *run, void *argument, const pthread_attr_t *attributes)
{
	if (!profiler_is_on() || !process_is_ours())
		return NULL;

	struct thread *thread = thread_new();
	if (!thread) {
		signal_mask before = signals_block_all();

		note_missed();
		signals_restore(before);
		return NULL;
	}
	actions_expect_threads();
	thread->start.task = (struct thread_task){run, argument};
	thread->start.stack_size = stack_size_of(attributes);
	thread->start.mask_is_real = thread_signals.sampled_with && !has_own_mask(attributes);
	thread->start.spare_blocked = thread_signals.spare_blocked;
	add_atomic(alive, 1);
	return thread;
}

void threads_discard(struct thread *thread)
{
	signal_mask before = signals_block_all();

	thread_free(thread);
	signals_restore(before);
	add_atomic(alive, -1);
}

void threads_renamed(pthread_t handle, const char *name)
{
	struct thread *self = this_thread;

	if (!self || self->ended || !profiler_is_on() || !process_is_ours())
		return;
	signal_mask before = signals_block_all();
	lock_take(&threads_lock);
	struct thread *named = self->handle == handle ? self : NULL;
	for (unsigned slot = 0; slot < threads_slot_count() && !named; slot++)
		named = threads_at(slot) && threads_at(slot)->handle == handle ? threads_at(slot) : NULL;
	if (named) {
		text_format(named->name, sizeof named->name, "%s", name);
		capture_thread(&self->writer, named, clock_now());
	}
	lock_release(&threads_lock);
	signals_restore(before);
}

struct thread *threads_claim(ucontext_t *context)
{
	struct thread *found = NULL;
	pid_t tid = sys_gettid();

	if (thread_signals.sampled_with ||
	    !profiler_is_on()) /* a late signal for a thread that has been let go */
		return NULL;
	lock_take(&threads_lock);
	for (unsigned slot = 0; slot < threads_slot_count() && !found; slot++)
		found = threads_at(slot) && threads_at(slot)->adopted && threads_at(slot)->tid == tid
		                ? threads_at(slot)
		                : NULL;
	lock_release(&threads_lock);
	if (!found)
		return NULL;

	found->adopted = false;
	found->stack = own_stack(0);
	/* The kernel sets the alternate stack from the context when the handler returns. */
	found->host_stack = context->uc_stack;
	found->host_stack.ss_flags = found->host_stack.ss_size ? 0 : SS_DISABLE;
	if (!profiler.under_valgrind)
		context->uc_stack = own_signal_stack(found);
	bind_to_caller(found, mask_of(&context->uc_sigmask));
	add_atomic(alive, 1);
	if (key < INLINE_KEYS)
		watch_for_end();
	return found;
}

void threads_halt(void)
{
	lock_take(&threads_lock);
	for (unsigned slot = 0; slot < threads_slot_count(); slot++)
		if (threads_at(slot))
			sources_revoke(threads_at(slot));
	lock_release(&threads_lock);
	if (this_thread) {
		signals_drain(this_thread->signal);
		if (!profiler.under_valgrind)
			sys(sigaltstack, &this_thread->host_stack, NULL);
	}
}
