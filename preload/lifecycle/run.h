/* The run: the folder that a process and its descendants share, and how they find it.
 *
 * SELFPROF_RUN passes on the run's id, its start, its first process, a hash of its folder and these flags.
 * `selfprof record` sets it to "record". */
#ifndef SELFPROF_LIFECYCLE_RUN_H
#define SELFPROF_LIFECYCLE_RUN_H

#include <selfprof/dump.h>
#include <stdbool.h>
#include <sys/types.h>

enum run_flag {
	RUN_RECORDED = 1,  /* by `selfprof record`, which seals and reports */
	RUN_NO_FOLDER = 2, /* the first process could not write there, and has said so */
	RUN_SANDBOXED = 4, /* under a seccomp filter that would punish the profiler */
};

extern struct run {
	uint64_t id, start_ns;
	pid_t first_pid;
	unsigned flags;
	bool joined;        /* an earlier image began it */
	char library[1024]; /* this library's absolute path */
} run;

/* Whether LD_PRELOAD names this library. */
bool run_is_preloaded(void);
bool run_has_other_preloads(void);

/* Calls a function of another copy of the library, which finds the flag RUN_SANDBOXED in the environment. */
void run_call_as_sandboxed(int (*function)(void));

/* An entry of `environ`, since the host's getenv may not be ready. */
const char *run_variable(const char *name);

/* Takes up the run that the environment tells of, if any. */
void run_find(void);

/* Settles dump.folder, and begins a new run unless the folder is that of the one found. */
int run_choose_folder(const char *pattern);

/* Tells children of the run. */
void run_publish(void);
void run_set_flag(enum run_flag flag);

/* What `selfprof ctl` last told the whole run, or `otherwise`. */
enum selfprof_dump_control run_control(enum selfprof_dump_control otherwise);

#endif
