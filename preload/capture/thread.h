/* All that the library keeps for one of the host's threads. */
#ifndef SELFPROF_CAPTURE_THREAD_H
#define SELFPROF_CAPTURE_THREAD_H

#include "capture/events.h"
#include "capture/labels.h"
#include "capture/profiler.h"
#include "common/base/lock.h"
#include "common/dump/stacks.h"
#include "common/dump/writer.h"
#include "common/python/splice.h"

/* Holds a signal frame with any CPU's vector state, libunwind, or a host's SA_ONSTACK handler. */
#define SIGNAL_STACK_SIZE (96 << 10)
#define THREAD_NAME_SIZE 16
#define MOST_THREADS 32768

/* A stack as the dump knows it. */
struct stack_ids {
	uint32_t generation, frame, labels, bits;
};

/* See sources/balance.h. */
struct balance {
	uint64_t charged_ns;   /* what the exact clock would read if the samples were exact */
	int64_t debt_ns;       /* to be added to the clock event's samples */
	uintptr_t pc, last_pc; /* where this signal and the one before found the program */
	uint64_t returned_ns;  /* when that one's handler ended */
	int64_t drift_ns;      /* to be added to system time */
	uint64_t compared_ns, recent_system_ns;
	unsigned ticks;
	bool is_open;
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

	/* What the sources must know of each other. All else of theirs is in thread_state. */
	int signal;    /* that they send */
	bool has_tick; /* something signals the thread whenever it runs, even while recording is paused */
	uint64_t clock_period;     /* of the event that samples its user time; at 0 the tick stands in */
	uint64_t charged_ahead_ns; /* by a first tick, beyond what the thread had used */
	struct balance balance;
	unsigned ticks;
	uint64_t samples[MOST_EVENTS];

	bool adopted; /* it was running before the profiler, and has yet to take up this record */
	uint32_t id, slot;
	pid_t tid;
	uintptr_t handle; /* its pthread_t */
	struct python_hint python;
	uint64_t start_ns, start_cpu_ns;
	uint32_t described; /* the last dump that has its THREAD record */
	char name[THREAD_NAME_SIZE];
	/* Of its latest sample, for the service thread: generation and frame id, generation and labels id. */
	uint64_t last_stack, last_labels;
	uint32_t last_bits;

	stack_t host_stack; /* the alternate stack that the host believes it has */
	struct {
		struct thread_task task;
		size_t stack_size;
		bool mask_is_real; /* it inherits the creator's real mask, not one the host gave */
		bool spare_blocked;
	} start; /* from its creator */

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

/* Room in every record for a source's own use, which it asks for before the first record is made. State is
 * zeroed for each thread, and a buffer is not. Both return an offset for thread_state. */
size_t thread_reserve_state(size_t size);
size_t thread_reserve_buffer(size_t size);

static inline void *thread_state(const struct thread *thread, size_t offset)
{
	return (char *)thread + offset;
}

static inline uint64_t thread_random(struct thread *thread)
{
	return mix(thread->random += 0x9e3779b97f4a7c15);
}

/* Whether the thread has had as many samples of the event as SELFPROF_MAX_SAMPLES allows. */
static inline bool thread_has_enough(const struct thread *thread, int event)
{
	return settings.max_samples && thread->samples[event] >= settings.max_samples;
}

/* Signals must be blocked in all that follows. */

/* Calls function(argument) on the calling thread's signal stack, if it has one. The host may be on a stack
 * that is too small for the library's work: its own alternate one, say, when it exits from a handler. */
static inline void thread_call_with_room(void (*function)(void *), void *argument)
{
	if (this_thread && !profiler.under_valgrind &&
	    !thread_on_signal_stack(this_thread, (uintptr_t)__builtin_frame_address(0)))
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

/* In a forked child: frees every record but `survivor`. That is left unregistered, with only what a fork
 * does not change. */
void threads_after_fork(struct thread *survivor);

#endif
