/* From SELFPROF_EVENTS to the table of events. */
#ifndef SELFPROF_SOURCES_PLAN_H
#define SELFPROF_SOURCES_PLAN_H

#include "common/base/log.h"

/* Once in an image. `level` is that of complaints. */
void plan_events(enum log_level level);

#endif
