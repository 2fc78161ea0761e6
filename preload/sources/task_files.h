/* What /proc/self/task says of another of the process's threads, and the stack of one that is blocked. The
 * registry's lock must be held. */
#ifndef SELFPROF_SOURCES_TASK_FILES_H
#define SELFPROF_SOURCES_TASK_FILES_H

#include "capture/capture.h"
#include "sources/lock_words.h"

enum look_result {
	SEEN_RUNNING,
	SEEN_BLOCKED,
	SEEN_WAKING, /* it was blocked, and woke before its stack had been walked */
	SEEN_NOTHING,
};

struct blockage {
	struct lock_site lock;
	uint32_t call; /* the system call's number + 1 */
	struct captured_stack stack;
};

static inline uint64_t task_cpu_ns(const struct thread *thread)
{
	return clock_read(thread_clock(thread->tid, CLOCK_EXACT));
}

/* How long it has waited for a CPU, or `otherwise`. */
uint64_t task_runnable_ns(const struct thread *thread, uint64_t otherwise);

/* `cpu_ns` is the thread's clock, just read. The stack is in the buffers of `walker`, and its labels are in
 * `labels`. */
enum look_result task_find_blockage(struct thread *thread, uint64_t cpu_ns, struct thread *walker,
                                    struct blockage *found, struct labels *labels);

#endif
