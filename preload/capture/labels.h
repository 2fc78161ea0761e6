/* A thread's labels, which it changes in ordinary code and its own signal handler reads. */
#ifndef SELFPROF_CAPTURE_LABELS_H
#define SELFPROF_CAPTURE_LABELS_H

#include <selfprof/profile.h>
#include <stdbool.h>

#include "common/dump/writer.h"

struct labels {
	uint16_t size;
	bool changing;                   /* the text is not to be read */
	char text[SELFPROF_LABEL_SPACE]; /* key NUL value NUL, in order of key */
};

extern __thread struct labels this_threads_labels;

/* Gives the labels' id in the writer's dump, or 0 for none, and defines it if need be. */
bool labels_intern(struct writer *writer, const struct labels *labels, uint32_t *id);

#endif
