/* The bytes of the records that have a time. Only capture.c writes them. Signals must be blocked. */
#ifndef SELFPROF_CAPTURE_RECORDS_H
#define SELFPROF_CAPTURE_RECORDS_H

#include "capture/thread.h"

struct sample {
	enum selfprof_record_type type; /* SAMPLE, WAITING or HOLD */
	uint64_t time, weight;
	unsigned event, call;
	unsigned bits;      /* but for those that tell of its stack */
	uint32_t stated_in; /* for a wait: the generation of the dump that has a WAITING record of it, or 0 */
	pid_t other_tid;
	uintptr_t object, awaited;
	size_t object_size;
};

/* See SELFPROF_RECORD_RESIDENT. */
struct resident_size {
	uint64_t now, peak, files, profilers;
};

/* These are about `thread`, which need not be the writer's. They fail when the dump has no room. */
bool records_sample(struct writer *writer, struct thread *thread, const struct sample *sample,
                    const struct stack_ids *stack);
bool records_thread(struct writer *writer, struct thread *thread, uint64_t now);
bool records_thread_exit(struct writer *writer, struct thread *thread, uint64_t now, uint64_t cpu_ns);
bool records_mark(struct writer *writer, struct thread *thread, uint64_t now, const char *name);

/* And these are about none. The first takes the sample's time, event and object. */
bool records_release(struct writer *writer, const struct sample *sample);
bool records_resident(struct writer *writer, uint64_t now, const struct resident_size *size);

#endif
