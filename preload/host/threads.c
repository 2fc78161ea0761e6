/* The start and end of threads. */
#include "host/threads.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/process.h"
#include "host/override.h"
#include "host/signals.h"
#include "profiler.h"
#include "sample/handler.h"
#include "sample/preamble.h"
#include "sample/records.h"
#include "sample/sources.h"
#include "sample/usage.h"
#include "service/counters.h"
#include "service/service.h"
#include "service/wall.h"

/* The kernel keeps at least this much free for the first thread's stack, whatever its limit. */
#define MAIN_STACK_GAP (128 << 20)
/* Of a thread's stack size, this much may lie above its pthread_t. */
#define STACK_SLACK (8 << 10)
/* libc keeps this many keys' values in the thread itself, and allocates for the rest. */
#define INLINE_KEYS 32

/* Opening and closing an event costs more than this. After a streak of threads that used less, new ones are
 * sampled on the tick until they meet one. */
#define TRIVIAL_CPU_TIME (40 * MICROSECOND)
#define TRIVIAL_STREAK 32UL

extern void *__libc_stack_end;

/* Of glibc 2.32. NEXT would look for it again at each call, through libraries that may be unloading. */
extern int get_own_mask(const pthread_attr_t *, sigset_t *) __asm__("pthread_attr_getsigmask_np")
	__attribute__((weak));

static pthread_key_t key;
static uint32_t last_id;
static unsigned trivial_streak;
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
	if (!is_new) {
		thread->start_cpu_ns = clock_read(thread_clock(tid, CLOCK_EXACT));
		sources_start_clocks(thread);
	}
	wall_begin(thread);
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
	if (sys(sigaltstack, &ours, &thread->host_stack) < 0)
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
	uint64_t now = clock_now();

	sources_update(thread, usage_is_recording(now), now);
}

static void announce_and_begin(void *argument)
{
	struct thread *thread = argument;

	records_begin(&thread->writer, thread->start_ns);
	records_thread(&thread->writer, thread, thread->start_ns);
	if (load_relaxed(trivial_streak) >= TRIVIAL_STREAK)
		sources_defer_clock(thread);
	begin_sampling(thread);
}

static void note_missed(void)
{
	struct writer writer = {0};

	note(this_thread ? &this_thread->writer : &writer, NOTE_THREAD_MISSED,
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

void threads_start(signal_mask *mask)
{
	struct thread *thread = thread_new();

	pthread_key_create(&key, on_thread_end);
	if (!thread || !attach(thread, false, 0, mask)) {
		note(NULL, NOTE_THREAD_MISSED,
		     "The first thread was not sampled: there was no memory or address space for it.");
		return;
	}
	alive = 1;
	watch_for_end();
	begin_sampling(thread);
}

void threads_announce_first(void)
{
	struct writer spare = {0}, *writer = this_thread ? &this_thread->writer : &spare;

	preamble_write(writer);
	counters_write_first(writer);
	if (this_thread)
		records_thread(writer, this_thread, clock_now());
	writer_release(&spare);
	if (this_thread) /* a tick that fell in the library's start is not the host's time */
		sources_start_clocks(this_thread);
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
	/* Its events, timer and chunk stayed with the parent. */
	struct thread parents = *thread;
	*thread = (struct thread){
		.memo.entries = parents.memo.entries,
		.frames = parents.frames,
		.trail = parents.trail,
		.stack = parents.stack,
		.labels = parents.labels,
		.signal = parents.signal,
		.handle = parents.handle,
		.host_stack = parents.host_stack,
		.ended = !followed,
	};
	memcpy(thread->name, parents.name, sizeof thread->name);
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
	wall_flush(this_thread);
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
	counters_enable();
	signals_restore(before);
}

static void count_if_trivial(const struct thread *thread, uint64_t cpu_ns)
{
	uint64_t before_work = config.clock < 0 ? 0 : thread->sources[config.clock].opened_cpu_ns;
	uint64_t work_ns = excess(cpu_ns, before_work);
	unsigned streak = load_relaxed(trivial_streak);

	if (work_ns < TRIVIAL_CPU_TIME)
		streak = least(streak + 1, 2 * TRIVIAL_STREAK);
	else /* one that was merely interrupted dents the streak, and one that worked ends it */
		streak = excess(streak, work_ns / (TRIVIAL_CPU_TIME / 4));
	if (streak != load_relaxed(trivial_streak))
		store_relaxed(trivial_streak, streak);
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
	wall_flush(thread);
	lock_take(&threads_lock);
	thread_unregister(thread);
	lock_release(&threads_lock);
	if (load_relaxed(dump.finished))
		return;

	uint64_t now = clock_now();
	count_if_trivial(thread, cpu_ns);
	usage_flush(thread);
	if (thread->ticks) /* otherwise it was too brief to have been renamed behind libc's back */
		sample_refresh_name(thread, now);
	for (int tries = 0; tries < 3 && (!tries || writer_is_behind(&thread->writer)); tries++) {
		records_begin(&thread->writer, now);
		if (records_thread_exit(&thread->writer, thread, now, cpu_ns))
			break;
	}
}

void threads_end_last(void)
{
	if (this_thread)
		end(this_thread);
}

void threads_leave(void)
{
	struct thread *thread = this_thread;

	if (!thread || load_relaxed(config.halted) || !process_is_ours())
		return;
	signal_mask before = signals_block_all();
	thread_call_with_room(end, thread);
	signals_detach(&before);
	this_thread = NULL;
	/* The kernel refuses while the thread is on our stack, as when a handler there ends it; then that
	 * must stay. */
	if (sys(sigaltstack, &thread->host_stack, NULL) == 0)
		thread_free(thread);
	signals_restore(before);
	if (add_atomic(alive, -1) == 0)
		service_stop();
}

/* Returns what the thread is to run. Kept apart, so that its caller can end in a tail call and leave no
 * frame. */
__attribute__((noinline)) static struct thread_task enter_new(struct thread *thread)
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

static void *run_new(void *thread)
{
	struct thread_task task = enter_new(thread);

	return task.run(task.argument);
}

static int run_new_c11(void *thread)
{
	struct thread_task task = enter_new(thread);

	return ((int (*)(void *))(void *)task.run)(task.argument);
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

static struct thread *prepare(void *run, void *argument, const pthread_attr_t *attributes)
{
	profiler_start_if_preloaded();
	if (!profiler_is_on() || !process_is_ours())
		return NULL;

	struct thread *thread = thread_new();
	if (!thread) {
		signal_mask before = signals_block_all();

		note_missed();
		signals_restore(before);
		return NULL;
	}
	thread->start.task = (struct thread_task){run, argument};
	thread->start.stack_size = stack_size_of(attributes);
	thread->start.mask_is_real = thread_signals.hidden && !has_own_mask(attributes);
	thread->start.spare_blocked = thread_signals.spare_blocked;
	add_atomic(alive, 1);
	return thread;
}

static void discard(struct thread *thread)
{
	signal_mask before = signals_block_all();

	thread_free(thread);
	signals_restore(before);
	add_atomic(alive, -1);
}

OVERRIDE(int, pthread_create,
         (pthread_t * handle, const pthread_attr_t *attributes, void *(*run)(void *), void *argument))
{
	struct thread *thread = prepare(run, argument, attributes);
	bool blocked = thread && signals_before_birth();
	bool made = thread && NEXT_OF(pthread_create)(handle, attributes, run_new, thread) == 0;

	signals_after_birth(blocked);
	if (made)
		return 0;
	if (thread) /* it may have been our memory that was too much */
		discard(thread);
	return NEXT_OF(pthread_create)(handle, attributes, run, argument);
}

OVERRIDE(int, thrd_create, (pthread_t * handle, int (*run)(void *), void *argument))
{
	struct thread *thread = prepare(run, argument, NULL);
	bool blocked = thread && signals_before_birth();
	bool made = thread && NEXT_OF(thrd_create)(handle, run_new_c11, thread) == 0;

	signals_after_birth(blocked);
	if (made)
		return 0;
	if (thread)
		discard(thread);
	return NEXT_OF(thrd_create)(handle, run, argument);
}

void threads_enter(void)
{
	pthread_attr_t attributes;
	struct thread *thread;

	if (this_thread || pthread_getattr_np(pthread_self(), &attributes) != 0)
		return;
	if ((thread = prepare(NULL, NULL, &attributes)))
		enter_new(thread);
	pthread_attr_destroy(&attributes);
}

struct thread *threads_claim(ucontext_t *context)
{
	struct thread *found = NULL;
	pid_t tid = sys_gettid();

	if (thread_signals.hidden || !profiler_is_on()) /* a late signal for a thread that has been let go */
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
		sys(sigaltstack, &this_thread->host_stack, NULL);
	}
}
