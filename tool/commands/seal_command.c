/* selfprof seal: keeps the names of sampled code inside the dumps. */
#include "base/cli.h"
#include "base/terminal.h"
#include "commands/commands.h"
#include "commands/sealer.h"
#include "dump/dump.h"
#include "dump/sealers.h"
#include "formats/formats.h"
#include <malloc.h>

/* More than reading and sealing one small dump takes. */
#define HEAP_KEPT (8 << 20)

struct seal_options {
	char *symfs;
	gboolean quiet, at_exit;
};

static int seal_all(const GPtrArray *paths, const struct seal_options *options)
{
	struct symbols *symbols = symbols_new(&(struct symbols_options){options->symfs, options->at_exit});
	bool quiet = options->quiet || options->at_exit;
	int status = STATUS_OK;
	bool failed = false;
	size_t running = 0;
	const char *warning;

	/* A run may be waiting for this, and have hundreds of tiny dumps. Without it, each faults the heap in
	 * anew. */
	mallopt(M_TRIM_THRESHOLD, HEAP_KEPT);
	mallopt(M_MMAP_THRESHOLD, HEAP_KEPT);
	for (guint i = 0; i < paths->len; i++) {
		g_autoptr(GError) error = NULL;

		if (!quiet)
			progress_show("sealing", i, paths->len);
		running += seal_dump(symbols, paths->pdata[i], options->at_exit, &error) == SEALING_RUNNING;
		failed |= error != NULL;
		if (error && !options->at_exit) {
			progress_end();
			status = quiet ? STATUS_ERROR : cli_error("%s", error->message);
		}
	}
	progress_end();
	for (size_t i = 0; !quiet && (warning = symbols_warning(symbols, i)); i++)
		cli_warn("%s", warning);
	if (running && !quiet)
		cli_warn(
			"%zu of %u dumps left unsealed: still being written; seal again when the program has ended",
			running, paths->len);
	if (!running && !failed)
		symbols_delete_spare_copies(symbols);
	symbols_free(symbols);
	return status;
}

static int export_at_exit(const char *folder)
{
	const char *formats = g_getenv("SELFPROF_FORMAT");
	GError *error = NULL;

	if (!formats || !formats[0] || export_into_folder(folder, formats, &error))
		return STATUS_OK;
	g_prefix_error(&error, "SELFPROF_FORMAT: ");
	return cli_fail(error);
}

int seal_command(int argc, char **argv)
{
	struct seal_options options = {0};
	const GOptionEntry entries[] = {
		{"symfs", 0, 0, G_OPTION_ARG_FILENAME, &options.symfs,
	         "Look for the profiled machine's files under DIR", "DIR"},
		{"quiet", 'q', 0, G_OPTION_ARG_NONE, &options.quiet,
	         "Say nothing of what could not be named or sealed", NULL},
		{"at-exit", 0, 0, G_OPTION_ARG_NONE, &options.at_exit,
	         "As the library runs it on one folder: function names only, then the exports in SELFPROF_FORMAT",
	         NULL},
		{0},
	};
	const struct cli_command command = {
		.name = "seal",
		.operands = "[INPUT...]",
		.summary =
			"Keeps the names, source lines and inlined frames of sampled code inside each dump, so that it\n"
			"still reads after a rebuild or on another machine. Names sealed earlier are never lost.",
		.options = entries,
		.epilogue = "An INPUT is a dump or a run's folder; the default is the newest run here.",
	};
	g_auto(GStrv) inputs = cli_parse(&command, NULL, argc, argv);
	G_GNUC_UNUSED g_autofree char *symfs = options.symfs;
	g_autoptr(GPtrArray) paths = NULL;
	GError *error = NULL;
	int status;

	if (options.at_exit && (!inputs || g_strv_length(inputs) != 1))
		return cli_error("--at-exit takes one run's folder");
	paths = dump_find((const char *const *)inputs, options.at_exit ? NULL : &error);
	if (!paths)
		return error ? cli_fail(error) : STATUS_ERROR;
	if (!options.at_exit)
		sealers_await(paths);
	status = seal_all(paths, &options);
	return options.at_exit ? export_at_exit(inputs[0]) : status;
}
