/* Reads the list of pids, and runs the recorder. */
#include "commands/attach.h"
#include "base/cli.h"
#include "base/readable.h"
#include "common/base/log.h"
#include "outside/proc_files.h"
#include "outside/recorder.h"
#include <signal.h>

static volatile sig_atomic_t is_interrupted;

static bool add_target(GArray *pids, const char *word, GError **error)
{
	guint64 number;
	pid_t pid;

	if (!g_ascii_string_to_unsigned(word, 10, 1, INT32_MAX, &number, NULL))
		return cli_set_error(error, "-p %s is not a process id; `pgrep NAME` finds one by name",
		                     word);
	pid = (pid_t)number;
	if (!proc_check_target(&pid, error))
		return false;
	for (guint i = 0; i < pids->len; i++)
		if (g_array_index(pids, pid_t, i) == pid)
			return true;
	g_array_append_val(pids, pid);
	return true;
}

GArray *attach_targets(char *const *values, GError **error)
{
	g_autofree char *all = g_strjoinv(",", (char **)values);
	g_auto(GStrv) words = g_strsplit_set(all, ", \t\r\n", -1);
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));

	for (char **word = words; *word; word++)
		if (**word && !add_target(pids, *word, error))
			return NULL;
	if (pids->len)
		return g_steal_pointer(&pids);
	cli_set_error(error, "-p needs a process id; `pgrep NAME` finds one by name");
	return NULL;
}

static void interrupt(int number)
{
	is_interrupted = number;
}

bool attach_and_record(const GArray *pids, const struct settings *settings, bool asks_heap,
                       const char *folder, GError **error)
{
	static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
	struct recorder *recorder = recorder_new(settings, asks_heap, error);
	struct sigaction before;
	bool attached;

	if (!recorder)
		return false;
	/* A second signal ends the command. A shell ignores SIGINT for a job in the background, and a script
	 * still means the one that it sends; nohup does not. */
	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
		if (endings[i] != SIGHUP ||
		    (!sigaction(SIGHUP, NULL, &before) && before.sa_handler != SIG_IGN))
			sigaction(endings[i],
			          &(struct sigaction){.sa_handler = interrupt,
			                              .sa_flags = SA_RESETHAND | SA_RESTART},
			          NULL);
	attached = recorder_attach(recorder, pids, folder, error);
	if (attached && settings->log != LOG_OFF)
		cli_warn("recording process %d%s %s%s", g_array_index(pids, pid_t, 0),
		         pids->len > 1 ? " and the others" : "",
		         settings->duration ? "for " : "until Ctrl-C, or the end",
		         settings->duration ? text_duration(settings->duration).text : "");
	while (attached && !is_interrupted && recorder_step(recorder)) {
	}
	recorder_finish(recorder);
	return attached;
}
