/* What SELFPROF_OUTPUT's pattern stands for. The library and `selfprof record` must agree on it. */
#ifndef SELFPROF_SETTINGS_OUTPUT_H
#define SELFPROF_SETTINGS_OUTPUT_H

#include <stddef.h>
#include <stdint.h>

struct output_fields {
	const char *program; /* from output_program_name */
	const char *host;
	const char *home; /* or NULL */
	uint64_t pid;
	uint64_t rank;    /* from output_find_rank */
	uint64_t seconds; /* since the epoch */
};

/* An empty pattern is the default one. */
void output_expand(char *out, size_t size, const char *pattern, const struct output_fields *fields);

/* The base name of `path`, changed so that a shell can take it as part of a file's name. */
void output_program_name(char *out, size_t size, const char *path);

/* The MPI or Slurm rank plus one, or 0. `variable` looks a name up as getenv does. */
uint64_t output_find_rank(const char *(*variable)(const char *name));

#endif
