/* The globals of profiler.h and events.h. */
#include "capture/profiler.h"

#include "capture/events.h"

struct settings settings;
struct profiler profiler;
struct event_table events;
