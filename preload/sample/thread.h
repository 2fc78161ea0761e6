/* All that the library keeps for one of the host's threads. */
#ifndef SELFPROF_SAMPLE_THREAD_H
#define SELFPROF_SAMPLE_THREAD_H

#include "base/lock.h"
#include "sample/config.h"
#include "sample/labels.h"
#include "sample/stacks.h"
#include "sample/writer.h"

/* Holds a signal frame with any CPU's vector state, libunwind, or a host's SA_ONSTACK handler. */
#define SIGNAL_STACK_SIZE (96 << 10)
#define THREAD_NAME_SIZE 16
#define MOST_THREADS 32768

/* A perf event of one thread. It has no descriptor: its mapping keeps it alive, and unmapping ends it. */
struct source {
	struct perf_event_mmap_page *page; /* NULL when not open */
	uint64_t period;                   /* what one overflow stands for */
	uint64_t first_period;             /* nonzero while a shortened first period is in force */
	uint64_t opened_cpu_ns, not_before_ns, retry_at_ns;
	uint64_t ring_tail, samples;
	int signal;
	bool deferred;
};

/* A stack as the dump knows it. */
struct stack_ref {
	uint32_t generation, frame, labels, bits;
};

/* The service thread's view of a thread, under the registry's lock. */
struct waiting {
	uint64_t accounted_ns; /* the thread's time is in the dump up to here */
	uint64_t cpu_ns, runnable_ns;
	int64_t owed_ns; /* measured off the CPU, and awaiting a stack */
	uint64_t last_look_ns;
	unsigned spell;         /* of recording, in which the above were taken */
	struct stack_ref stack; /* where it was blocked at the last look; generation 0 if it was not */
	uint32_t call;          /* the system call's number + 1 */
	bool announced;         /* a WAITING record stands */
};

/* In nanoseconds. The first two advance a tick at a time. */
struct cpu_times {
	uint64_t user, system, exact;
};

struct thread_task {
	void *(*run)(void *);
	void *argument;
};

struct thread {
	struct writer writer;
	struct stack_memo memo;
	struct stack_range stack;
	struct labels *labels; /* in the thread's TLS */
	uint64_t random;
	uint64_t handler_ns, handler_calls; /* not yet added to the dump's header */
	uint64_t budget_start_ns, budget_spent_ns;
	unsigned slowdown; /* periods are doubled this many times */
	bool ended;        /* or is about to exec: no more samples */

	uint64_t descriptors_had; /* the numbers that its signals carry, as bits modulo 64 */
	int signal;               /* that its sources send */
	bool has_timer;
	int timer, timer_signal;
	struct cpu_times times; /* when all three were last read */
	uint64_t user_seen_ns;  /* at the last tick */
	bool has_ticked;
	uint64_t prepaid_ns; /* by a first tick, beyond what the thread had used */
	unsigned ticks;

	bool adopted; /* it was running before the profiler, and has yet to take up this record */
	uint32_t id, slot;
	pid_t tid;
	uintptr_t handle; /* its pthread_t */
	uint64_t start_ns, start_cpu_ns;
	uint32_t described; /* the last dump that has its THREAD record */
	char name[THREAD_NAME_SIZE];
	/* Of its latest sample, for the service thread: generation and frame id, generation and labels id. */
	uint64_t last_stack, last_labels;
	uint32_t last_bits;

	stack_t host_stack; /* the alternate stack that the host believes it has */
	struct waiting waiting;
	struct {
		struct thread_task task;
		size_t stack_size;
		bool mask_is_real; /* it inherits the creator's real mask, not one the host gave */
		bool spare_blocked;
	} start; /* from its creator */

	struct source sources[MOST_EVENTS];
	walk_frame *frames;
	struct trail *trail;
};

/* The calling thread, or NULL if it is not sampled. */
extern __thread struct thread *this_thread;

/* The signal stack lies just below the thread's record. */
static inline char *thread_signal_stack(const struct thread *thread)
{
	return (char *)thread - SIGNAL_STACK_SIZE;
}

static inline bool thread_on_signal_stack(const struct thread *thread, uintptr_t address)
{
	return address - (uintptr_t)thread_signal_stack(thread) < SIGNAL_STACK_SIZE;
}

/* Signals must be blocked in all that follows. */

/* Calls function(argument) on the calling thread's signal stack, if it has one. The host may be on a stack
 * that is too small for the library's work: its own alternate one, say, when it exits from a handler. */
static inline void thread_call_with_room(void (*function)(void *), void *argument)
{
	if (this_thread && !thread_on_signal_stack(this_thread, (uintptr_t)__builtin_frame_address(0)))
		arch_call_on_stack(this_thread, function, argument);
	else
		function(argument);
}

/* A zeroed record with its signal stack and buffers, or NULL. */
struct thread *thread_new(void);
void thread_free(struct thread *thread);

/* The registry. A registered thread stays valid, and cannot end, while the lock is held. */
extern struct lock threads_lock;
bool thread_register(struct thread *thread);
void thread_unregister(struct thread *thread);
unsigned threads_slot_count(void);
struct thread *threads_at(unsigned slot); /* or NULL */

/* Takes the registered threads' memory out of the host's mlockall. */
void threads_unlock_memory(void);

/* In a forked child: frees every record but `survivor`, and leaves that unregistered. */
void threads_after_fork(struct thread *survivor);

#endif
