/* A sealer holds a read lock on its run's folder, from before the program has ended. */
#include "dump/sealers.h"

#include "base/cli.h"
#include <fcntl.h>
#include <selfprof/dump.h>
#include <stdbool.h>
#include <unistd.h>

#define POLL_US 2000
#define QUIET_US (2 * G_TIME_SPAN_SECOND)
/* A sealer is ended after this long, unless it has been stopped. */
#define PATIENCE_US (120 * G_TIME_SPAN_SECOND)

static bool is_being_sealed(int folder)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = SELFPROF_SEALING_BYTE, .l_len = 1};

	return fcntl(folder, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
	       lock.l_start == SELFPROF_SEALING_BYTE;
}

void sealers_await(const GPtrArray *paths)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	gint64 start = g_get_monotonic_time();
	bool told = false;

	for (guint i = 0; i < paths->len; i++) {
		char *folder = g_path_get_dirname(paths->pdata[i]);
		int fd = g_hash_table_add(seen, folder) ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
		                                        : -1;

		while (fd >= 0 && is_being_sealed(fd) && g_get_monotonic_time() - start < PATIENCE_US) {
			if (!told && (told = g_get_monotonic_time() - start > QUIET_US))
				cli_warn("waiting for the names to be stored in %s", folder);
			g_usleep(POLL_US);
		}
		if (fd >= 0)
			close(fd);
	}
}
