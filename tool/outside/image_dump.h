/* The dump of one process image, written from outside. It is made at its first flush, and holds no descriptor
 * between flushes. Until it is closed it says DETACHED, so it is true as it stands if the recorder is killed.
 */
#ifndef SELFPROF_TOOL_IMAGE_DUMP_H
#define SELFPROF_TOOL_IMAGE_DUMP_H

#include "common/dump/writer.h"
#include "outside/foreign_space.h"

/* What all dumps of a run have in common. */
struct dump_plan {
	char *folder;
	struct selfprof_dump_header model;
	char event[128];
	uint64_t period, wall_period; /* the second is 0 unless waits are recorded */
	bool is_clock, has_kernel_frames;
	uint64_t max_size;
	int error; /* the first errno that a dump met */
};

/* The index of each event. Waits come first, because the first is the one that is reported. */
static inline unsigned plan_sampled_event(const struct dump_plan *plan)
{
	return plan->wall_period != 0;
}

struct image_identity {
	char *program, *executable, *directory;
	GString *arguments;
	uint32_t uid;
};

struct outside_sample {
	uint64_t time_ns, weight;
	unsigned event, bits, call;
	uint32_t thread, frame;
};

struct image_dump {
	struct dump_plan *plan;
	struct selfprof_dump_header header;
	struct image_identity identity;
	char *path; /* NULL until it is made */
	struct writer writer;
	GHashTable *ids; /* of frames, functions and modules, by a hash */
	uint32_t last_frame, last_function;
	uint64_t samples, unflushed_samples;
	bool has_jitdump;
};

struct image_dump *image_dump_new(struct dump_plan *plan, pid_t pid, pid_t ppid, unsigned flags,
                                  uint64_t start_ns);
void image_dump_flush(struct image_dump *image);
void image_dump_free(struct image_dump *image);

/* These two give the innermost frame's id. A phase may be the caller of a walk. */
uint32_t image_dump_phase(struct image_dump *image, const char *name);
uint32_t image_dump_stack(struct image_dump *image, const struct foreign_space *space,
                          const struct walk *walk, uint32_t caller);

void image_dump_thread(struct image_dump *image, uint32_t id, pid_t tid, uint64_t start_ns, uint64_t now,
                       const char *name);
void image_dump_thread_exit(struct image_dump *image, uint32_t id, uint64_t now, uint64_t cpu_ns);
void image_dump_sample(struct image_dump *image, const struct outside_sample *sample);
/* Each different one is written once. */
void image_dump_note(struct image_dump *image, const char *sentence);

#endif
