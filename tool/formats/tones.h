/* What a function's colour says, on the page and in the exports alike: whose code it is, or which state
 * it marks. web/data.js has the same numbers. */
#ifndef SELFPROF_TOOL_TONES_H
#define SELFPROF_TOOL_TONES_H

#include "profile/profile.h"

enum tone {
	TONE_PROGRAM,
	TONE_LIBRARY,
	TONE_RUNTIME,   /* libc and its kin, and an interpreter's machinery */
	TONE_GENERATED, /* code in no file */
	TONE_MARKER,
	TONE_STATE, /* plus state_index */
};

#define STATE_INDEXES (WAIT_KINDS + 1)

/* Running, in the kernel, then each kind of wait. */
static inline unsigned state_index(const struct activity *activity)
{
	return activity->kind == WAIT_NONE ? activity->state == SELFPROF_STATE_KERNEL : activity->kind + 1;
}

/* The tone of each of the profile's functions, to be freed. A marker that serves several kinds of wait,
 * as futex does, gets the first. */
uint8_t *function_tones(const struct profile *profile);

/* In degrees: the tone's, varied by name so that neighbours differ and a function keeps its colour. */
unsigned function_hue(const char *name, unsigned tone);

#endif
