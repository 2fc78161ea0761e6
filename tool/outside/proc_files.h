/* What /proc says of another process. Any of it may fail, since the process may end at any moment. */
#ifndef SELFPROF_TOOL_PROC_FILES_H
#define SELFPROF_TOOL_PROC_FILES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The file /proc/PID/NAME, to be freed; or NULL. `size` may be NULL. */
char *proc_read(pid_t pid, size_t *size, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Where a link there leads, less the mark of a deleted file; or NULL. */
char *proc_link(pid_t pid, const char *name);

struct proc_stat {
	char name[64], state;
	pid_t ppid;
	uint64_t system_ns, children_system_ns, threads;
	bool is_kernel_thread, is_exiting;
};

bool proc_read_stat(pid_t pid, struct proc_stat *stat);

/* The `index`th number of a line of its status, or -1. With an index of -1, the last. */
int64_t proc_status_number(pid_t pid, const char *key, int index);

/* Its CPU clock, or 0. */
uint64_t proc_cpu_ns(pid_t pid);

/* Arrays of pid_t: its threads; and the processes with their descendants, parents first, but for the caller.
 */
GArray *proc_threads(pid_t pid);
GArray *proc_families(const GArray *pids);

/* Fails, with the cause and its cure, if this user cannot record the process or should not. A thread's id
 * becomes its process's. */
bool proc_check_target(pid_t *pid, GError **error);

#endif
