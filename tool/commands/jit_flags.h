/* The flags that make Node and Java name the code that they generate, and the files that those leave. */
#ifndef SELFPROF_TOOL_JIT_FLAGS_H
#define SELFPROF_TOOL_JIT_FLAGS_H

#include "commands/find_library.h"
#include "commands/record_results.h"

/* A bit for each runtime. */
typedef unsigned jit_runtimes;

/* `choice` is --jit's value, or NULL. `path` is the command's file, or NULL. */
bool jit_choose(const char *choice, char *const *command, const char *path, jit_runtimes *chosen,
                GError **error);

struct jit_launch {
	char *const *command;
	const char *path;
	const struct library *library;
	bool quiet;
};

/* Adds to the variables, and says so. Leaves in `chosen` the runtimes whose maps are ours. */
void jit_add_flags(char ***environment, jit_runtimes *chosen, const struct jit_launch *launch);

/* Once the dumps are sealed: removes the maps that the added flags made, and none that the user asked for. */
void jit_tidy(jit_runtimes chosen, const struct results *results, uint64_t start_realtime_ns);

#endif
