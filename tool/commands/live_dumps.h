/* Finds the dumps of a running program, and changes what their headers ask of it. */
#ifndef SELFPROF_TOOL_LIVE_DUMPS_H
#define SELFPROF_TOOL_LIVE_DUMPS_H

#include <glib.h>
#include <selfprof/dump.h>
#include <stdbool.h>
#include <sys/types.h>

/* A run's folder, or one process in it. */
struct live_target {
	char *folder;
	bool one_process;
	uint64_t run_id; /* these two name that process */
	uint32_t pid;    /* as it knows itself, which differs in a container */
};

struct target_dump {
	char *path;
	struct selfprof_dump_header header;
	bool live;
};

/* From a pid or a folder, as typed. The pid of `selfprof record` stands for its whole run. */
bool target_find(struct live_target *target, const char *typed, GError **error);

/* An array of struct target_dump, ended ones included. Fails if none can be read. */
GArray *target_dumps(const struct live_target *target, GError **error);

/* Returns the number of processes that were told, or -1. */
int target_control(const struct live_target *target, enum selfprof_dump_control wanted, GError **error);

/* Copies the dumps into `folder`, which exists. Returns their number, or -1. */
int target_snapshot(const struct live_target *target, const char *folder, GError **error);

#endif
