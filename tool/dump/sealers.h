/* A program's sealer may outlive the program. */
#ifndef SELFPROF_TOOL_SEALERS_H
#define SELFPROF_TOOL_SEALERS_H

#include <glib.h>

/* Waits until none is at work in the folders of these dumps. */
void sealers_await(const GPtrArray *paths);

#endif
