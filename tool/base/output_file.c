/* Output files that replace the old one only once they are whole. */
#include "base/output_file.h"
#include "base/cli.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <selfprof/dump.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail(struct output_file *output, int cause, GError **error)
{
	cli_set_error(error, "cannot write %s: %s", output->path ? output->path : "to standard output",
	              g_strerror(cause));
	output_discard(output);
	return false;
}

static bool open_temporary(struct output_file *output, const struct stat *old, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(output->path);
	int fd;

	output->temporary = g_build_filename(folder, ".selfprof-XXXXXX", NULL);
	fd = g_mkstemp_full(output->temporary, O_WRONLY | O_CLOEXEC, old ? old->st_mode & 0777 : 0666);
	if (fd < 0) {
		int cause = errno;

		g_clear_pointer(&output->temporary, g_free);
		return fail(output, cause, error);
	}
	output->stream = fdopen(fd, "w");
	if (!output->stream) {
		close(fd);
		return fail(output, ENOMEM, error);
	}
	return true;
}

bool output_open(struct output_file *output, const char *path, GError **error)
{
	struct stat old;
	char *target;

	*output = (struct output_file){0};
	if (!path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout")) {
		output->stream = stdout;
		return true;
	}
	if (g_str_has_suffix(path, SELFPROF_DUMP_SUFFIX))
		return cli_set_error(error, "%s is the name of a dump; choose another for the output", path);
	output->path = g_strdup(path);
	if (stat(path, &old))
		return open_temporary(output, NULL, error);
	if (!S_ISREG(old.st_mode)) {
		output->stream = fopen(path, "we");
		return output->stream || fail(output, errno, error);
	}

	/* A symbolic link stays one. The kernel has just agreed to follow it, in stat. */
	target = realpath(path, NULL);
	if (target) {
		g_free(output->path);
		output->path = g_strdup(target);
		free(target);
	}
	return open_temporary(output, &old, error);
}

static bool reader_has_gone(FILE *stream)
{
	struct pollfd state = {.fd = fileno(stream)};

	return poll(&state, 1, 0) == 1 && (state.revents & (POLLERR | POLLHUP));
}

bool output_commit(struct output_file *output, GError **error)
{
	int earlier = errno;
	int cause = fflush(output->stream) ? errno : !ferror(output->stream) ? 0 : earlier ? earlier : EIO;

	if (cause && cause != EPIPE && !reader_has_gone(output->stream))
		return fail(output, cause, error);
	if (output->temporary) {
		if (fclose(g_steal_pointer(&output->stream)) || rename(output->temporary, output->path))
			return fail(output, errno, error);
		g_clear_pointer(&output->temporary, g_free);
	}
	output_discard(output);
	return true;
}

void output_discard(struct output_file *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->temporary)
		unlink(output->temporary);
	g_free(output->temporary);
	g_free(output->path);
	*output = (struct output_file){0};
}
