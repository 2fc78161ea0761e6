/* Tells this run's dumps from others in the same folder, then seals, reports and exports them. */
#include "commands/record_results.h"
#include "base/cli.h"
#include "base/readable.h"
#include "commands/commands.h"
#include "dump/dump.h"
#include "formats/formats.h"
#include "profile/input.h"
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct run_candidate {
	const char *path;
	struct selfprof_dump_header header;
	bool live;
};

static uint64_t run_start_realtime(const struct selfprof_dump_header *header)
{
	return header->start_realtime_ns - (header->start_ns - header->run_start_ns);
}

void results_find(struct results *results, const char *folder, pid_t pid, uint64_t start_realtime_ns)
{
	g_autoptr(GPtrArray) all = dump_find((const char *[]){folder, NULL}, NULL);
	g_autofree struct run_candidate *candidates = g_new0(struct run_candidate, all ? all->len : 0);
	const struct selfprof_dump_header *first = NULL;
	const struct run_candidate *last = NULL;
	size_t count = 0;

	*results = (struct results){.folder = folder, .paths = g_ptr_array_new_with_free_func(g_free)};
	for (guint i = 0; all && i < all->len; i++) {
		struct run_candidate *candidate = &candidates[count];
		const struct selfprof_dump_header *header = &candidate->header;

		candidate->path = all->pdata[i];
		if (!dump_read_header(candidate->path, &candidate->header, &candidate->live, NULL))
			continue;
		count++;
		if (header->pid == (uint32_t)pid && header->flags & SELFPROF_DUMP_FIRST &&
		    header->start_realtime_ns >= start_realtime_ns)
			first = header;
	}

	/* A command that could not be preloaded began no run, and each of its children began its own. */
	for (const struct run_candidate *candidate = candidates; candidate < candidates + count;
	     candidate++) {
		if (first ? candidate->header.run_id == first->run_id
		          : run_start_realtime(&candidate->header) >= start_realtime_ns) {
			g_ptr_array_add(results->paths, g_strdup(candidate->path));
			results->live += candidate->live;
			if (first && candidate->header.pid == (uint32_t)pid &&
			    candidate->header.flags & SELFPROF_DUMP_FIRST &&
			    (!last || candidate->header.start_ns > last->header.start_ns)) {
				last = candidate;
				results->last = results->paths->pdata[results->paths->len - 1];
			}
		}
	}
	results->count = results->paths->len;
	results->others = count - results->count;
	g_ptr_array_add(results->paths, NULL);
}

void results_clear(struct results *results)
{
	g_ptr_array_unref(results->paths);
}

static uint64_t nanoseconds(struct timeval time)
{
	return time.tv_sec * UINT64_C(1000000000) + time.tv_usec * UINT64_C(1000);
}

static bool write_fields(int fd, const struct selfprof_dump_header *header, size_t from, size_t to)
{
	return pwrite(fd, (const char *)header + from, to - from, (off_t)from) == (ssize_t)(to - from);
}

void results_tell_ending(const struct results *results, const struct child *child)
{
	const size_t time = offsetof(struct selfprof_dump_header, reaped_ns);
	const size_t rest = offsetof(struct selfprof_dump_header, reaped_user_ns);
	const size_t end = offsetof(struct selfprof_dump_header, wait_status) + sizeof(int32_t);
	int fd = results->last ? open(results->last, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
	struct selfprof_dump_header header;

	if (fd < 0)
		return;
	if (pread(fd, &header, sizeof(header), 0) == sizeof(header) && header.version >= 2) {
		header.reaped_ns = child->reaped_ns;
		header.reaped_user_ns = nanoseconds(child->usage.ru_utime);
		header.reaped_system_ns = nanoseconds(child->usage.ru_stime);
		header.wait_status = child->wait_status;
		if (write_fields(fd, &header, rest, end))
			write_fields(fd, &header, time, rest);
	}
	close(fd);
}

static int run_on_dumps(int (*command)(int, char **), const char *const *words, const struct results *results)
{
	g_autoptr(GPtrArray) argv = g_ptr_array_new();

	for (; *words; words++)
		g_ptr_array_add(argv, (char *)*words);
	g_ptr_array_add(argv, "--");
	g_ptr_array_extend(argv, results->paths, NULL, NULL);
	return command((int)argv->len - 1, (char **)argv->pdata);
}

/* An earlier run's file must not pass for this one's, and a link left there is not written through. */
static char *vacate(const struct results *results, const struct export_format *format)
{
	char *path = g_build_filename(results->folder, format->file_name, NULL);

	unlink(path);
	return path;
}

static void write_exports(const struct results *results, char **names, bool no_source)
{
	g_autoptr(GError) error = NULL;
	struct export_views views = {.inputs = (char **)results->paths->pdata};

	for (; *names; names++) {
		const struct export_format *format = export_format_named(*names, NULL);
		g_autofree char *path = vacate(results, format);
		GError *failure = NULL;

		if (!export_view(&views, format, &error))
			break;
		views.view->no_source = no_source;
		if (!export_to(views.view, format, path, &failure))
			cli_fail(failure);
	}
	if (error)
		cli_warn("%s", error->message);
	view_close(views.view);
}

static void print_places(const struct results *results, const char *page)
{
	g_autofree char *quoted = text_shell_word(results->folder);

	if (results->live)
		cli_warn("%zu process%s still running and recording; `selfprof report` will show more later",
		         results->live, results->live == 1 ? " is" : "es are");
	if (results->others)
		cli_warn(
			"%s also holds %zu dump%s of other runs, left out here; `selfprof report` on the folder adds them in",
			results->folder, results->others, text_plural(results->others));
	cli_warn("the profile is in %s; read it with: selfprof report %s", results->folder, quoted);
	if (page && !access(page, F_OK))
		cli_warn("the flame graph is %s", page);
}

void results_present(const struct results *results, bool report, bool page, bool no_source,
                     const char *formats)
{
	g_autofree char *page_path = page ? vacate(results, export_format_named("html", NULL)) : NULL;
	g_auto(GStrv) asked = g_strsplit(formats, ",", -1);
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	run_on_dumps(seal_command, (const char *[]){"seal", "--quiet", NULL}, results);
	if (report) {
		putchar('\n');
		run_on_dumps(report_command,
		             (const char *[]){"report", page ? "--html" : NULL, page_path,
		                              no_source ? "--no-source" : NULL, NULL},
		             results);
		putchar('\n');
		fflush(stdout);
	} else if (page) {
		g_ptr_array_add(names, "html");
	}
	for (char **name = asked; *name; name++)
		if (!page || strcmp(*name, "html") != 0)
			g_ptr_array_add(names, *name);
	if (names->len) {
		g_ptr_array_add(names, NULL);
		write_exports(results, (char **)names->pdata, no_source);
	}
	print_places(results, page_path);
}
