/* The one path by which stacks, samples and whatever else is about a thread reach the dump.
 * Safe in a signal handler; signals must be blocked. */
#ifndef SELFPROF_CAPTURE_CAPTURE_H
#define SELFPROF_CAPTURE_CAPTURE_H

#include "capture/records.h"

/* It keeps its frames, so that it can be written again in a later dump. */
struct captured_stack {
	struct walk walk;
	struct stack_memo *memo;
	const struct labels *labels; /* or NULL */
	struct stack_ids ids;        /* in the last dump that it was written to */
};

/* For time that was measured, though the thread was not caught in it. */
#define STACK_NOT_SEEN ((struct captured_stack){.walk.end = SELFPROF_WALK_NOT_SEEN})

/* For an override that cannot end in a tail call. Its frame is left out from under the function that it
 * calls, which has the same name. */
#define UNSEEN_FRAME __attribute__((section("selfprof_unseen")))

/* Walks `thread`'s stack, in the buffers of `walker`. Where the two differ, the thread must stay blocked. */
void capture_stack(struct captured_stack *stack, struct thread *thread, struct thread *walker,
                   const struct registers *registers);

/* Readies a writer for records at this time, and starts the next dump if one is due. */
void capture_begin(struct writer *writer, uint64_t now);

/* dump_pin, with the rotation that it may ask for. This one blocks signals itself. */
void capture_pin(void);

/* These follow a rotation that comes in their way, and fail only when the dump has no room. They are about
 * `thread`, which need not be the writer's. */

/* Every sample of every source goes through here. One that fails is counted as lost. */
bool capture_emit(struct writer *writer, struct thread *thread, struct captured_stack *stack,
                  const struct sample *sample, uint64_t now);
bool capture_thread(struct writer *writer, struct thread *thread, uint64_t now);
bool capture_thread_exit(struct thread *thread, uint64_t now, uint64_t cpu_ns);
bool capture_mark(struct thread *thread, uint64_t now, const char *name);
void capture_release(struct writer *writer, const struct sample *sample, uint64_t now);
void capture_resident(struct writer *writer, uint64_t now, const struct resident_size *size);

/* For a source that has neither signals nor the service thread: called as a new dump begins, and on the tick
 * while recording. NULL where there is none. */
extern void (*capture_follower)(uint64_t now, bool rotated);

/* Records the calling thread's name, if it has changed. */
void capture_own_name(struct thread *thread, uint64_t now);

#endif
