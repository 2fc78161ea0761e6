/* libselfprof-node.so, which `selfprof record` preloads where it has added Node's flags.
 *
 * --perf-basic-prof also starts V8's log, in the current folder. The program would see that file, as `npm
 * pack` does, and where it cannot be made the log goes to standard output. The flags that put it elsewhere
 * are not allowed in NODE_OPTIONS. So the log is given a file that has no name and takes no bytes. */
#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef FILE *open_function(const char *path, const char *mode);

static bool log_is_wanted;

/* A script has flags of its own, so only V8's are looked for, whole. */
__attribute__((constructor)) static void read_arguments(int argc, char **argv)
{
	static const char *const flags[] = {"--prof",      "--prof?cpp",     "--log?all",
	                                    "--log?code*", "--log?deopt",    "--log?ic",
	                                    "--log?maps*", "--log?source?*", "--log?*events"};

	for (int i = 1; i < argc; i++)
		for (size_t k = 0; k < sizeof flags / sizeof *flags; k++)
			log_is_wanted |= fnmatch(flags[k], argv[i], 0) == 0;
}

/* V8 takes only a regular file, so /dev/null will not do. */
static FILE *open_sink(const char *mode)
{
	int fd = memfd_create("v8.log", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	FILE *sink = fd >= 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) == 0 ? fdopen(fd, mode) : NULL;

	if (!sink && fd >= 0)
		close(fd);
	return sink;
}

static bool is_own_file(const char *path, const char *start, const char *end)
{
	char pattern[64];

	if (strncmp(path, start, strcspn(start, "*")) != 0)
		return false;
	snprintf(pattern, sizeof pattern, "%s%d%s", start, getpid(), end);
	return fnmatch(pattern, path, FNM_PATHNAME) == 0;
}

static FILE *open_file(open_function **next, const char *name, const char *path, const char *mode)
{
	open_function *real = __atomic_load_n(next, __ATOMIC_RELAXED);
	bool writes = path && *mode == 'w';
	FILE *file = writes && !log_is_wanted && is_own_file(path, "isolate-0x*-", "-v8.log")
	                     ? open_sink(mode)
	                     : NULL;

	if (!real)
		__atomic_store_n(next, real = (open_function *)dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
	file = file ? file : real(path, mode);
	/* V8 aborts if it cannot make its map, as when another user has left one of that name. */
	return !file && writes && is_own_file(path, "/tmp/perf-", ".map") ? open_sink(mode) : file;
}

FILE *fopen(const char *path, const char *mode)
{
	static open_function *next;

	return open_file(&next, "fopen", path, mode);
}

FILE *fopen64(const char *path, const char *mode)
{
	static open_function *next;

	return open_file(&next, "fopen64", path, mode);
}
