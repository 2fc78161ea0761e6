/* Records what the holders of contended locks are doing, for the event `wall`. */
#ifndef SELFPROF_SOURCES_HOLDERS_H
#define SELFPROF_SOURCES_HOLDERS_H

#include "sources/task_files.h"

/* One look at all threads, on the service thread and under the registry's lock. */
struct holders_round {
	struct writer *writer;
	struct thread *walker;
	uint64_t time_ns;
	unsigned event;
	/* Where a thread is, if it was blocked at its last look and its clock still reads `cpu_ns`; or NULL.
	 */
	struct blockage *(*still_blocked)(const struct thread *thread, uint64_t cpu_ns);
};

/* Before the first thread's record is made. */
void holders_configure(void);

/* Lets the reader name a lock that is a global. */
void holders_locate(struct writer *writer, uintptr_t lock);

/* `waiter` is blocked on the lock, and if `still`, has been since its last look. The walker's buffers are
 * used. */
void holders_look(const struct holders_round *round, struct thread *waiter, struct lock_site lock,
                  bool still);

/* In the handler, after a sample of CPU time: records each contended lock that the thread holds. */
void holders_mark_sample(struct thread *thread, struct captured_stack *stack, const struct sample *sample);

#endif
