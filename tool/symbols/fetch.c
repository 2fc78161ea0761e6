/* Downloads files by build id. libdebuginfod brings in curl and a TLS stack, whose loading would
 * slow every command, so it is loaded at the first request. */
#include "symbols/fetch.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libdebuginfod.so.1"
#define CALL(fetcher, function) ((__typeof__(&(function)))dlsym((fetcher)->library, #function))

struct fetcher {
	struct store *store;
	void *library;
	debuginfod_client *client;
	bool given_up;
	bool progress_shown;
};

struct fetcher *fetcher_new(struct store *store)
{
	const char *urls = g_getenv("DEBUGINFOD_URLS");
	struct fetcher *fetcher;

	if (!urls || !urls[strspn(urls, " \t")])
		return NULL;
	fetcher = g_new0(struct fetcher, 1);
	fetcher->store = store;
	return fetcher;
}

void fetcher_free(struct fetcher *fetcher)
{
	if (fetcher && fetcher->client)
		CALL(fetcher, debuginfod_end)(fetcher->client);
	g_free(fetcher);
}

static int show_progress(debuginfod_client *client, long done, long total)
{
	(void)client;
	(void)total;
	fprintf(stderr, "\rselfprof: asking debuginfod for debug data: %ld KiB\033[K", done / 1024);
	return 0;
}

static bool start(struct fetcher *fetcher)
{
	if (fetcher->client)
		return true;
	fetcher->library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	fetcher->client = fetcher->library ? CALL(fetcher, debuginfod_begin)() : NULL;
	if (!fetcher->client) {
		store_warn(fetcher->store, "DEBUGINFOD_URLS is set, but " LIBRARY
		                           " cannot be loaded; install elfutils' debuginfod client");
		fetcher->given_up = true;
		return false;
	}
	fetcher->progress_shown = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
	if (fetcher->progress_shown)
		CALL(fetcher, debuginfod_set_progressfn)(fetcher->client, show_progress);
	return true;
}

char *fetcher_get(struct fetcher *fetcher, enum fetch_kind kind, const char *build_id, const char *name)
{
	const unsigned char *id = (const unsigned char *)build_id;
	char *path = NULL;
	int fd;

	if (!fetcher || fetcher->given_up || !start(fetcher))
		return NULL;
	if (kind == FETCH_SOURCE)
		fd = CALL(fetcher, debuginfod_find_source)(fetcher->client, id, 0, name, &path);
	else if (kind == FETCH_DEBUG)
		fd = CALL(fetcher, debuginfod_find_debuginfo)(fetcher->client, id, 0, &path);
	else
		fd = CALL(fetcher, debuginfod_find_executable)(fetcher->client, id, 0, &path);
	if (fetcher->progress_shown)
		fputs("\r\033[K", stderr);
	if (fd >= 0) {
		close(fd);
		return path;
	}
	/* A server that is down would otherwise cost a timeout for every module. */
	if (fd == -ECONNREFUSED || fd == -EHOSTUNREACH || fd == -ETIME || fd == -ETIMEDOUT ||
	    fd == -ECONNRESET) {
		store_warn(fetcher->store,
		           "debuginfod gave no answer for %s (%s); check DEBUGINFOD_URLS, or unset it", name,
		           strerror(-fd));
		fetcher->given_up = true;
	}
	return NULL;
}
