/* Output that appears whole or not at all: a file is written beside its place, then renamed. */
#ifndef SELFPROF_TOOL_OUTPUT_FILE_H
#define SELFPROF_TOOL_OUTPUT_FILE_H

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct output_file {
	FILE *stream;
	char *path, *temporary;
};

/* A NULL path or "-" is standard output. A device or a FIFO is written in place. */
bool output_open(struct output_file *output, const char *path, GError **error);

/* Checks that every write succeeded, and puts the file in place. A closed pipe is no error. */
bool output_commit(struct output_file *output, GError **error);

/* Leaves what was at the path as it was. */
void output_discard(struct output_file *output);

#endif
