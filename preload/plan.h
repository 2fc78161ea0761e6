/* From the settings to the sampler's configuration. */
#ifndef SELFPROF_PLAN_H
#define SELFPROF_PLAN_H

#include "base/log.h"
#include "sample/writer.h"

/* `level` is that of complaints, which only a run's first image makes aloud. */
void plan_events(enum log_level level);

/* After the first thread has tried the events: gives up on those that failed, and says why. */
void plan_review(enum log_level level);

/* Fills in what the preamble says of the process. */
void plan_describe_process(int argc, char **argv);

#endif
