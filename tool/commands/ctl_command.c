/* selfprof ctl: starts, stops, copies or describes a profile while its program runs. */
#include "base/cli.h"
#include "base/readable.h"
#include "base/text_table.h"
#include "commands/commands.h"
#include "commands/live_dumps.h"
#include "common/base/process.h"
#include "dump/dump.h"
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct ctl_request {
	struct live_target target;
	const char *output;
};

static int change(const struct ctl_request *request, enum selfprof_dump_control wanted)
{
	GError *error = NULL;
	int count = target_control(&request->target, wanted, &error);

	if (count < 0)
		return cli_fail(error);
	if (!count)
		return cli_error("nothing is running in %s; `selfprof report` reads what it left",
		                 request->target.folder);
	printf("%s: %d process%s\n", wanted == SELFPROF_CONTROL_STOPPED ? "paused" : "recording", count,
	       count == 1 ? "" : "es");
	return STATUS_OK;
}

static int start(const struct ctl_request *request)
{
	return change(request, SELFPROF_CONTROL_STARTED);
}

static int stop(const struct ctl_request *request)
{
	return change(request, SELFPROF_CONTROL_STOPPED);
}

static char *make_snapshot_folder(const struct ctl_request *request, GError **error)
{
	g_autoptr(GPtrArray) present =
		request->output ? dump_find((const char *[]){request->output, NULL}, NULL) : NULL;
	g_autofree char *folder = g_strdup(request->output);
	int failed = 0;

	if (present) {
		cli_set_error(error,
		              "%s holds dumps already, which would be read with these; name a new folder",
		              folder);
		return NULL;
	}
	if (folder)
		failed = g_mkdir_with_parents(folder, 0777);
	for (unsigned number = 1; !request->output && (number == 1 || (failed && errno == EEXIST));
	     number++) {
		char name[32];

		snprintf(name, sizeof(name), "snapshot-%u", number);
		g_free(folder);
		folder = g_build_filename(request->target.folder, name, NULL);
		failed = mkdir(folder, 0777);
	}
	if (!failed)
		return g_steal_pointer(&folder);
	cli_set_error(error, "cannot make %s: %s; name another folder with -o", folder, g_strerror(errno));
	return NULL;
}

static int snapshot(const struct ctl_request *request)
{
	GError *error = NULL;
	g_autofree char *folder = make_snapshot_folder(request, &error), *shown = NULL;
	int count = folder ? target_snapshot(&request->target, folder, &error) : -1;

	if (count <= 0) {
		if (folder)
			rmdir(folder);
		return error ? cli_fail(error)
		             : cli_error("%s has no dump to copy yet", request->target.folder);
	}
	seal_command(4, (char *[]){"seal", "--quiet", "--", folder, NULL});
	shown = isatty(STDOUT_FILENO) ? text_safe(folder) : g_strdup(folder);
	puts(shown);
	return STATUS_OK;
}

static char *describe_state(const struct selfprof_dump_header *header)
{
	static const char *const limits[] = {
		[SELFPROF_STOP_MAX_SIZE] = "SELFPROF_MAX_SIZE is reached",
		[SELFPROF_STOP_FILE_LIMIT] = "ulimit -f is reached",
		[SELFPROF_STOP_DISK_FULL] = "the disk was full",
		[SELFPROF_STOP_NO_MEMORY] = "memory ran out",
		[SELFPROF_STOP_NO_DESCRIPTOR] = "descriptors ran out",
		[SELFPROF_STOP_SECCOMP] = "a seccomp filter forbids it",
	};
	uint64_t now = clock_now();

	if (header->control == SELFPROF_CONTROL_STOPPED)
		return g_strdup("paused");
	if (header->stop)
		return g_strdup_printf("limited: %s", header->stop < G_N_ELEMENTS(limits)
		                                              ? limits[header->stop]
		                                              : "see the report");
	if (header->control == SELFPROF_CONTROL_STARTED)
		return g_strdup("recording");
	if (now < header->from_ns)
		return g_strdup_printf("paused for %s more", text_duration(header->from_ns - now).text);
	if (now >= header->until_ns)
		return g_strdup("paused: SELFPROF_DURATION is over");
	return header->until_ns == UINT64_MAX
	               ? g_strdup("recording")
	               : g_strdup_printf("recording for %s more", text_duration(header->until_ns - now).text);
}

static int status(const struct ctl_request *request)
{
	GError *error = NULL;
	g_autoptr(GArray) dumps = target_dumps(&request->target, &error);
	struct table *table;
	bool running = false;

	if (!dumps)
		return cli_fail(error);
	table = table_new("PID|<State|CPU|Size|Lost|*Dump");
	for (guint i = 0; i < dumps->len; i++) {
		const struct target_dump *dump = &g_array_index(dumps, struct target_dump, i);
		g_autofree char *state = describe_state(&dump->header), *path = text_safe(dump->path);

		if (!dump->live)
			continue;
		running = true;
		table_cell(table, "%u", dump->header.pid);
		table_text(table, state);
		table_text(table, text_duration(dump->header.cpu_ns).text);
		table_text(table, text_size(dump->header.end_offset).text);
		table_text(table, dump->header.lost ? text_count(dump->header.lost).text : "");
		table_text(table, path);
	}
	table_print(table);
	if (!running)
		puts("ended: no process of this run is left");
	return running ? STATUS_OK : STATUS_FAILED;
}

static const struct action {
	const char *name;
	int (*run)(const struct ctl_request *request);
} actions[] = {{"start", start}, {"stop", stop}, {"snapshot", snapshot}, {"status", status}};

static const struct action *action_named(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
		if (!strcmp(actions[i].name, name))
			return &actions[i];
	return NULL;
}

int ctl_command(int argc, char **argv)
{
	g_autofree char *output = NULL;
	const GOptionEntry options[] = {
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
	         "where a snapshot goes (default: snapshot-N in the run's folder)", "FOLDER"},
		{0},
	};
	const struct cli_command command = {
		.name = "ctl",
		.operands = "PID|FOLDER ACTION",
		.summary =
			"Controls the profile of a running program. A PID is that process alone. A run's folder, or the PID of\n"
			"`selfprof record`, is every process of the run, those that start later included.",
		.options = options,
		.epilogue =
			"Actions:\n"
			"  start     record from now on, whatever SELFPROF_DELAY and SELFPROF_DURATION say\n"
			"  stop      pause; the program runs on\n"
			"  snapshot  copy what is recorded so far, seal the copy, and print its folder\n"
			"  status    list the processes and their states; exit with 1 if none is left",
	};
	g_auto(GStrv) operands = cli_parse(&command, NULL, argc, argv);
	struct ctl_request request = {.output = output};
	const struct action *action;
	GError *error = NULL;
	bool verb_first;
	int result;

	if (g_strv_length(operands) != 2)
		return cli_error(
			"name a process or a run's folder, and one of start, stop, snapshot and status, as in `selfprof ctl 1234 status`");
	verb_first = !action_named(operands[1]) && action_named(operands[0]);
	action = action_named(operands[!verb_first]);
	if (!action)
		return cli_error("%s is not an action; try start, stop, snapshot or status", operands[1]);
	if (output && action->run != snapshot)
		return cli_error("-o is for snapshot alone");
	if (!target_find(&request.target, operands[verb_first], &error))
		return cli_fail(error);
	result = action->run(&request);
	g_free(request.target.folder);
	return result;
}
