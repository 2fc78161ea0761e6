/* Reads /proc, as proc(5) describes it. */
#include "outside/proc_files.h"
#include "base/cli.h"
#include "base/containers.h"
#include "common/base/process.h"
#include <errno.h>
#include <selfprof/dump.h>
#include <signal.h>
#include <unistd.h>

/* Fields of the stat file, counted from the one after the name. */
enum { STAT_PPID = 1, STAT_FLAGS = 6, STAT_SYSTEM = 12, STAT_THREADS = 17 };

#define EXITING_FLAG 0x4
#define KERNEL_THREAD_FLAG 0x200000

char *proc_read(pid_t pid, size_t *size, const char *format, ...)
{
	g_autofree char *name = NULL, *path = NULL;
	va_list arguments;
	char *text;

	va_start(arguments, format);
	name = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	path = g_strdup_printf("/proc/%d/%s", pid, name);
	return g_file_get_contents(path, &text, size, NULL) ? text : NULL;
}

char *proc_link(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *target = g_file_read_link(path, NULL);

	if (target && g_str_has_suffix(target, " (deleted)"))
		target[strlen(target) - strlen(" (deleted)")] = '\0';
	return target;
}

bool proc_read_stat(pid_t pid, struct proc_stat *stat)
{
	g_autofree char *text = proc_read(pid, NULL, "stat");
	char *start = text ? strchr(text, '(') : NULL, *end = text ? strrchr(text, ')') : NULL;
	g_auto(GStrv) fields = start && end && end[1] ? g_strsplit(end + 2, " ", STAT_THREADS + 2) : NULL;

	if (!fields || g_strv_length(fields) <= STAT_THREADS)
		return false;
	*end = '\0';
	*stat = (struct proc_stat){
		.state = fields[0][0],
		.ppid = (pid_t)g_ascii_strtoull(fields[STAT_PPID], NULL, 10),
		.system_ns =
			g_ascii_strtoull(fields[STAT_SYSTEM], NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK)),
		.children_system_ns =
			g_ascii_strtoull(fields[STAT_SYSTEM + 2], NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK)),
		.is_exiting = g_ascii_strtoull(fields[STAT_FLAGS], NULL, 10) & EXITING_FLAG,
		.threads = g_ascii_strtoull(fields[STAT_THREADS], NULL, 10),
		.is_kernel_thread = g_ascii_strtoull(fields[STAT_FLAGS], NULL, 10) & KERNEL_THREAD_FLAG,
	};
	g_strlcpy(stat->name, start + 1, sizeof(stat->name));
	return true;
}

int64_t proc_status_number(pid_t pid, const char *key, int index)
{
	g_autofree char *text = proc_read(pid, NULL, "status"), *start = g_strconcat("\n", key, ":", NULL);
	char *at = text ? strstr(text, start) : NULL;
	int64_t number = -1;

	for (at = at ? at + strlen(start) : NULL; at && *at == '\t'; index--) {
		number = g_ascii_strtoll(at, &at, 10);
		if (index == 0)
			break;
	}
	return number;
}

uint64_t proc_cpu_ns(pid_t pid)
{
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) == 0 ? clock_read(clock) : 0;
}

static GArray *numbered_entries(const char *path)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(pid_t));

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		pid_t number = (pid_t)g_ascii_strtoull(name, NULL, 10);

		if (number)
			g_array_append_val(numbers, number);
	}
	return numbers;
}

GArray *proc_threads(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);

	return numbered_entries(path);
}

GArray *proc_families(const GArray *pids)
{
	g_autoptr(GArray) all = numbered_entries("/proc");
	g_autofree pid_t *parents = g_new0(pid_t, all->len + 1);
	g_autoptr(GHashTable) seen = index_map_new();
	GArray *found = g_array_copy((GArray *)pids);
	struct proc_stat stat;

	for (guint i = 0; i < all->len; i++)
		parents[i] = proc_read_stat(g_array_index(all, pid_t, i), &stat) ? stat.ppid : 0;
	index_map_put(seen, getpid(), 0);
	for (guint i = 0; i < found->len; i++)
		index_map_put(seen, g_array_index(found, pid_t, i), 0);
	for (guint next = 0; next < found->len; next++)
		for (guint i = 0; i < all->len; i++)
			if (parents[i] == g_array_index(found, pid_t, next) &&
			    index_map_get(seen, g_array_index(all, pid_t, i)) == INDEX_MISSING)
				g_array_append_val(found, g_array_index(all, pid_t, i));
	return found;
}

bool proc_check_target(pid_t *pid, GError **error)
{
	int64_t leader = proc_status_number(*pid, "Tgid", 0), owner = proc_status_number(*pid, "Uid", 0);
	g_autofree char *maps = NULL;
	struct proc_stat stat;

	*pid = leader > 0 ? (pid_t)leader : *pid;
	if (!proc_read_stat(*pid, &stat))
		return kill(*pid, 0) && errno == ESRCH
		               ? cli_set_error(error,
		                               "there is no process %d; `pgrep NAME` finds one by name", *pid)
		               : cli_set_error(
					 error,
					 "process %d is hidden in /proc; run this as its user, or as root",
					 *pid);
	if (*pid == getpid())
		return cli_set_error(error, "process %d is this command; name another", *pid);
	if (stat.is_kernel_thread)
		return cli_set_error(
			error,
			"%s (%d) is a kernel thread, and has no program to profile; name a process of a user's",
			stat.name, *pid);
	if ((stat.state == 'Z' || stat.state == 'X') && stat.threads < 2)
		return cli_set_error(
			error,
			"%s (%d) is a zombie: it has ended, and only waits for its parent (%d); name a process that runs",
			stat.name, *pid, stat.ppid);
	maps = proc_read(*pid, NULL, "maps");
	if (!maps && owner != getuid())
		return cli_set_error(error,
		                     "%s (%d) is another user's (uid %d); run this as that user, or as root",
		                     stat.name, *pid, (int)owner);
	if (!maps)
		return cli_set_error(
			error,
			"%s (%d) is closed to its own user, as after a change of user or a setuid start; run this as root",
			stat.name, *pid);
	if (strstr(maps, "/libselfprof") && strstr(maps, SELFPROF_DUMP_SUFFIX))
		return cli_set_error(
			error,
			"%s (%d) already runs under the library; use `selfprof ctl %d status`, or start, stop or snapshot",
			stat.name, *pid, *pid);
	return true;
}
