/* What goes into a dump besides stacks. Signals must be blocked. */
#ifndef SELFPROF_SAMPLE_RECORDS_H
#define SELFPROF_SAMPLE_RECORDS_H

#include "sample/thread.h"

struct sample {
	enum selfprof_record_type type; /* SAMPLE or WAITING */
	uint64_t time, weight;
	unsigned event, call;
	struct stack_ref stack; /* with the state among its bits */
};

/* Readies a writer for a group of records at this time, and starts the next dump if one is due. */
void records_begin(struct writer *writer, uint64_t now);

/* These are about `thread`, which need not be the writer's. They fail when the dump has no room. */
bool records_sample(struct writer *writer, struct thread *thread, const struct sample *sample);
bool records_thread(struct writer *writer, struct thread *thread, uint64_t now);
bool records_thread_exit(struct writer *writer, struct thread *thread, uint64_t now, uint64_t cpu_ns);
bool records_mark(struct writer *writer, struct thread *thread, uint64_t now, const char *name);

/* Gives a walk and a thread's labels their ids in the writer's dump. */
bool records_stack(struct writer *writer, struct stack_memo *memo, const struct walk *walk,
                   const struct labels *labels, struct stack_ref *stack);

#endif
