/* The profile of one process image, which begins with the program or with a fork. Signals must be blocked. */
#ifndef SELFPROF_LIFECYCLE_IMAGE_H
#define SELFPROF_LIFECYCLE_IMAGE_H

#include <selfprof/dump.h>
#include <stdbool.h>

#include "common/base/log.h"

struct image_origin {
	uint64_t cpu_ns; /* what the process had used when the profiler began to start */
	uint32_t flags;  /* for its dumps */
	bool at_birth;   /* by preloading or a fork, rather than on the program's request */
};

struct image_origin image_origin_now(bool at_birth);

/* Makes its first dump. Returns 0, or a negative errno of which the user has been told. */
int image_open_dump(const struct image_origin *origin, enum selfprof_dump_control control);

/* Tells the user, and returns `error`. */
int image_cannot_write(int error);

/* Once its first thread is taken on. The service thread is started before this, so that the counters do not
 * count it. `level` is that of complaints. */
void image_begin(const struct image_origin *origin, enum log_level level);

#endif
