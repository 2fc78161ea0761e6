/* The library's descriptors, which live in a table that belongs to the host. Safe in a signal handler.
 *
 * Most exist for a few system calls, inside a *visit*. A host's dup2, close_range or fork, which could
 * replace or copy one, is a *sweep*; visits and sweeps keep out of each other's way. The few
 * descriptors that must last are *kept*, at numbers the host is unlikely to reach. */
#ifndef SELFPROF_BASE_DESCRIPTORS_H
#define SELFPROF_BASE_DESCRIPTORS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/util.h"

enum { KEPT_DUMP, KEPT_PREVIOUS_DUMP, KEPT_FIRST_COUNTER, KEPT_SLOTS = KEPT_FIRST_COUNTER + 32 };

extern struct descriptors {
	int visits, sweeps;
	uint64_t quiet_until_ns; /* see descriptors_expect_reopening */
	int kept[KEPT_SLOTS];    /* 0 where empty */
	int lowest_kept;
} descriptors;

/* Signals must be blocked during a visit. The first gives up if another thread is in a sweep; the second
 * waits for a moment and goes ahead, because that thread may in turn be waiting for this one. */
bool descriptors_try_visit(void);
void descriptors_visit(void);
void descriptors_leave(void);

void descriptors_sweep_begin(void);
void descriptors_sweep_end(void);
void descriptors_await_visits(void);

/* The host is closing a standard descriptor, and may count on its next open to get that number. For the next
 * moments, descriptors_try_visit fails on other threads. */
void descriptors_expect_reopening(void);

/* What a kept descriptor may cost a host whose limit is low. */
enum keep {
	KEEP_IF_FREE,  /* nothing: it is refused instead */
	KEEP_STARTING, /* the same, but no other thread runs, so the soft limit can be stepped over */
	KEEP_ALWAYS,   /* one of its descriptors */
};

/* Stores a copy of `fd` in a slot, and returns whether it did. The caller closes `fd`. */
bool descriptors_keep(int slot, int fd, enum keep cost);

/* Gives the calling thread a table of its own, with only the kept descriptors in it, if the kernel allows. */
void descriptors_go_private(void);
bool descriptors_are_shared(void);

/* The slot that holds `fd`, or -1. */
int descriptors_find_kept(int fd);

/* The lowest kept descriptor from `fd` up, or -1. */
int descriptors_next_kept(unsigned fd);

/* Closes the range but for kept descriptors, with close_range's flags. Returns 0 or a negative errno. */
int descriptors_close_others(unsigned first, unsigned last, unsigned flags);

void descriptors_after_fork(void);

/* Calls `take` with each line of a file until it returns true, and returns whether it did. */
bool descriptors_read_lines(const char *path, bool (*take)(const char *line, void *context), void *context);

static inline bool descriptors_is_kept(int fd)
{
	return fd >= load_relaxed(descriptors.lowest_kept) && descriptors_find_kept(fd) >= 0;
}

#endif
