/* A host has its dump's header mapped, so a write to the file is all the channel there is, and the file's
 * mode is all the access control. */
#include "commands/live_dumps.h"
#include "base/cli.h"
#include "common/dump/snapshot.h"
#include "common/settings/control.h"
#include "dump/dump.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_PASSES = 10, SETTLING_MICROSECONDS = 10000 };

static bool read_live(const char *path, struct selfprof_dump_header *header, bool *live, GError **error)
{
	if (!dump_read_header(path, header, live, error))
		return false;
	*live = *live && header->state == SELFPROF_DUMP_OPEN;
	return true;
}

/* Processes that changed user write to a folder of their own, inside the run's. */
static char *run_folder_of(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(folder);

	return g_regex_match_simple("^uid-[0-9]+$", name, G_REGEX_RAW, 0) ? g_path_get_dirname(folder)
	                                                                  : g_steal_pointer(&folder);
}

static char *read_process_file(unsigned pid, const char *name, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, error);
	return text;
}

/* A mapping's path is as its process sees it, which in a container is not as we do. */
static bool take_mapped_dump(struct live_target *target, unsigned pid, const char *mapped, GError **error)
{
	g_auto(GStrv) pieces = g_strsplit(mapped, "\\012", -1);
	g_autofree char *here = g_strjoinv("\n", pieces);
	g_autofree char *there = g_strdup_printf("/proc/%u/root%s", pid, here);
	const char *paths[] = {here, there};

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		struct selfprof_dump_header header;
		g_autoptr(GError) failure = NULL;
		bool locked;

		if (dump_read_header(paths[i], &header, &locked, &failure) && locked) {
			g_clear_error(error);
			*target = (struct live_target){run_folder_of(paths[i]), true, header.run_id,
			                               header.pid};
			return true;
		}
		if (failure && failure->code == DUMP_ERROR_BAD && !*error)
			*error = g_steal_pointer(&failure);
	}
	return false;
}

static bool find_by_mapping(struct live_target *target, unsigned pid, GError **error)
{
	g_autoptr(GError) failure = NULL;
	g_autofree char *maps = read_process_file(pid, "maps", &failure);
	g_auto(GStrv) lines = maps ? g_strsplit(maps, "\n", -1) : NULL;

	if (g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT))
		return cli_set_error(error, "there is no process %u", pid);
	if (!maps)
		return cli_set_error(
			error,
			"cannot look into process %u, which is another user's or has changed user; as the owner of its dump, name its run's folder",
			pid);
	for (char **line = lines; *line; line++)
		if (g_str_has_suffix(*line, SELFPROF_DUMP_SUFFIX) && strchr(*line, '/') &&
		    take_mapped_dump(target, pid, strchr(*line, '/'), &failure))
			return true;
	if (failure)
		return cli_set_error(error, "%s", failure->message);
	return cli_set_error(
		error,
		"process %u is not being profiled; start it with `selfprof record --start paused` or LD_PRELOAD",
		pid);
}

/* A process whose main thread has ended shows its mappings only through the others. */
static bool find_by_any_thread(struct live_target *target, unsigned pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/task", pid);
	g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
	const char *tid;

	for (int tries = 0; threads && tries < MOST_PASSES && (tid = g_dir_read_name(threads)); tries++)
		if (find_by_mapping(target, strtoul(tid, NULL, 10), NULL))
			return true;
	return false;
}

static bool find_by_pid(struct live_target *target, unsigned pid, GError **error)
{
	g_autofree char *name = read_process_file(pid, "comm", NULL);
	g_autofree char *list = g_strdup_printf("task/%u/children", pid);
	g_autofree char *children = g_strcmp0(name, "selfprof\n") ? NULL : read_process_file(pid, list, NULL);

	if (children && find_by_any_thread(target, strtoul(children, NULL, 10))) {
		target->one_process = false;
		return true;
	}
	return find_by_any_thread(target, pid) || find_by_mapping(target, pid, error);
}

bool target_find(struct live_target *target, const char *typed, GError **error)
{
	bool folder = g_file_test(typed, G_FILE_TEST_IS_DIR);
	guint64 pid;

	if (g_ascii_string_to_unsigned(typed, 10, 1, INT_MAX, &pid, NULL) &&
	    find_by_pid(target, pid, folder ? NULL : error))
		return true;
	if (!folder)
		return !*error && cli_set_error(error, "%s is neither a process id nor a folder", typed);
	*target = (struct live_target){.folder = g_strdup(typed)};
	return true;
}

static void clear_dump(void *dump)
{
	g_free(((struct target_dump *)dump)->path);
}

static GArray *list_once(const struct live_target *target, bool *missed, GError **error)
{
	g_autoptr(GPtrArray) paths = dump_find((const char *[]){target->folder, NULL}, error);
	g_autoptr(GArray) dumps = g_array_new(FALSE, FALSE, sizeof(struct target_dump));
	g_autoptr(GError) refusal = NULL;

	if (!paths)
		return NULL;
	g_array_set_clear_func(dumps, clear_dump);
	for (guint i = 0; i < paths->len; i++) {
		g_autoptr(GError) failure = NULL;
		struct target_dump dump;

		if (!read_live(paths->pdata[i], &dump.header, &dump.live, &failure)) {
			*missed |= failure->code != DUMP_ERROR_BAD;
			if (failure->code == DUMP_ERROR_BAD && !refusal)
				refusal = g_steal_pointer(&failure);
		} else if (!target->one_process ||
		           (dump.header.run_id == target->run_id && dump.header.pid == target->pid)) {
			dump.path = g_strdup(paths->pdata[i]);
			g_array_append_val(dumps, dump);
		}
	}
	if (refusal && !dumps->len) {
		g_propagate_error(error, g_steal_pointer(&refusal));
		return NULL;
	}
	if (refusal && !target->one_process) {
		static bool told;

		if (!told)
			cli_warn("leaving out what cannot be read: %s", refusal->message);
		told = true;
	}
	return g_steal_pointer(&dumps);
}

static bool lacks_a_successor(const GArray *dumps)
{
	g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GList) headers = NULL;

	for (guint i = 0; i < dumps->len; i++) {
		struct selfprof_dump_header *header = &g_array_index(dumps, struct target_dump, i).header;
		g_autofree char *process = g_strdup_printf("%lx %u", header->run_id, header->pid);
		const struct selfprof_dump_header *other = g_hash_table_lookup(latest, process);

		if (!other || other->start_ns < header->start_ns)
			g_hash_table_insert(latest, g_steal_pointer(&process), header);
	}
	headers = g_hash_table_get_values(latest);
	for (const GList *item = headers; item; item = item->next)
		if (((const struct selfprof_dump_header *)item->data)->state == SELFPROF_DUMP_ROTATED)
			return true;
	return false;
}

/* A process that rotates between the listing and the reading would seem to have ended. */
GArray *target_dumps(const struct live_target *target, GError **error)
{
	for (int pass = 1;; pass++) {
		bool missed = false;
		GArray *dumps = list_once(target, &missed, error);

		if (!dumps || pass == MOST_PASSES || !(missed || lacks_a_successor(dumps)))
			return dumps;
		g_array_unref(dumps);
	}
}

static bool write_control(const char *path, uint32_t wanted, GError **error)
{
	int fd = open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	bool written = fd >= 0 && pwrite(fd, &wanted, sizeof(wanted),
	                                 offsetof(struct selfprof_dump_header, control)) == sizeof(wanted);
	int cause = errno;

	if (fd >= 0)
		close(fd);
	return written || cause == ENOENT ||
	       cli_set_error(error,
	                     "cannot write to %s: %s; only the user who started the program can control it",
	                     path, g_strerror(cause));
}

static void tell_future_processes(const struct target_dump *dump, enum selfprof_dump_control wanted)
{
	g_autofree char *folder = run_folder_of(dump->path);
	g_autofree char *link = g_strdup_printf("%s/" CONTROL_LINK, folder, dump->header.run_id);
	g_autofree char *partial = g_strdup_printf("%s.%d", link, getpid());

	if (symlink(wanted == SELFPROF_CONTROL_STOPPED ? CONTROL_STOPPED : CONTROL_STARTED, partial) ||
	    rename(partial, link)) {
		cli_warn("programs that start later will not be told: cannot write in %s: %s", folder,
		         g_strerror(errno));
		unlink(partial);
	}
}

/* Returns how many dumps it had to change, or -1. `runs` has the runs whose link is set. */
static int control_once(const struct live_target *target, enum selfprof_dump_control wanted, GHashTable *runs,
                        GHashTable *processes, GError **error)
{
	g_autoptr(GArray) dumps = target_dumps(target, error);
	int changed = 0;

	for (guint i = 0; dumps && i < dumps->len; i++) {
		const struct target_dump *dump = &g_array_index(dumps, struct target_dump, i);

		if (!dump->live)
			continue;
		if (!target->one_process &&
		    g_hash_table_add(runs, g_strdup_printf("%lx", dump->header.run_id)))
			tell_future_processes(dump, wanted);
		g_hash_table_add(processes, g_strdup_printf("%lx %u", dump->header.run_id, dump->header.pid));
		if (dump->header.control != wanted && !write_control(dump->path, wanted, error))
			return -1;
		changed += dump->header.control != wanted;
	}
	return dumps ? changed : -1;
}

/* A rotation, a fork or an exec may carry the old value into a new dump just as the new one is written, so
 * this goes on until a later pass finds nothing to change. */
int target_control(const struct live_target *target, enum selfprof_dump_control wanted, GError **error)
{
	g_autoptr(GHashTable) runs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (int pass = 0; pass < MOST_PASSES; pass++) {
		int changed = control_once(target, wanted, runs, processes, error);

		if (changed < 0)
			return -1;
		if (!changed && pass)
			break;
		g_usleep(SETTLING_MICROSECONDS);
	}
	return (int)g_hash_table_size(processes);
}

static void close_all(GArray *descriptors)
{
	for (guint i = 0; i < descriptors->len; i++)
		if (g_array_index(descriptors, int, i) >= 0)
			close(g_array_index(descriptors, int, i));
	g_array_set_size(descriptors, 0);
}

/* Holds a flight recorder's dumps open, since it may delete them at any time. Others get -1. Returns
 * false if one has gone already. */
static bool hold(const GArray *dumps, GArray *descriptors)
{
	bool all = true;

	for (guint i = 0; i < dumps->len; i++) {
		const struct target_dump *dump = &g_array_index(dumps, struct target_dump, i);
		bool flight = dump->header.flags & SELFPROF_DUMP_FLIGHT;
		int fd = flight ? open(dump->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;

		all &= !flight || fd >= 0 || errno != ENOENT;
		g_array_append_val(descriptors, fd);
	}
	return all;
}

static bool copy(const struct live_target *target, const char *path, int fd, const char *folder,
                 GError **error)
{
	g_autofree char *to = g_build_filename(folder, path + strlen(target->folder), NULL);
	g_autofree char *parent = g_path_get_dirname(to);
	int result = g_mkdir_with_parents(parent, 0777) ? -errno
	             : fd >= 0                          ? snapshot_copy_open(fd, to)
	                                                : snapshot_copy(path, to);

	return !result || cli_set_error(error, "cannot copy %s to %s: %s", path, folder, g_strerror(-result));
}

int target_snapshot(const struct live_target *target, const char *folder, GError **error)
{
	g_autoptr(GArray) descriptors = g_array_new(FALSE, FALSE, sizeof(int));
	g_autoptr(GArray) dumps = NULL;
	struct rlimit limit;
	bool good = true;

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
	for (int pass = 0; pass < MOST_PASSES; pass++) {
		close_all(descriptors);
		g_clear_pointer(&dumps, g_array_unref);
		dumps = target_dumps(target, error);
		if (!dumps)
			return -1;
		if (hold(dumps, descriptors))
			break;
	}
	for (guint i = 0; good && i < dumps->len; i++)
		good = copy(target, g_array_index(dumps, struct target_dump, i).path,
		            g_array_index(descriptors, int, i), folder, error);
	close_all(descriptors);
	return good ? (int)dumps->len : -1;
}
