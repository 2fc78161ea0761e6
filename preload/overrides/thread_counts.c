/* stat and its relatives. The sandboxes of Chromium and Firefox count their threads by the links of
 * /proc/self/task, and abort at one too many. So the service thread makes way for a host that looks. */
#include "capture/capture.h"
#include "capture/profiler.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "overrides/override.h"
#include "sources/service.h"

static bool names_own_threads(const char *path)
{
	const char *below_proc = text_after(path, "/proc/"),
		   *rest = text_after(below_proc ? below_proc : path, "self/task");

	return rest && (!rest[0] || (rest[0] == '/' && !rest[1]));
}

/* Only a path that the kernel has read is known to be readable. */
static bool makes_way(int result, const char *path)
{
	if (result < 0 || !path || !names_own_threads(path) || !profiler_is_on() || !process_is_ours())
		return false;
	service_forbid("the program counts its own threads, as a browser's sandbox does", true);
	return true;
}

/* glibc has one set of these before 2.33 and the other since, but a program may ask for either. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own */
#define OVERRIDE_STAT(name, parameters, arguments, folder, flags)                                      \
	UNSEEN_FRAME OVERRIDE(int, name, parameters)                                                   \
	{                                                                                              \
		static bool missing; /* which is not looked for again */                               \
		__auto_type next = load_relaxed(missing) ? NULL : NEXT_OF(name);                       \
		if (likely(next && !service_is_running()))                                             \
			return next arguments;                                                         \
		int result;                                                                            \
		if (!next)                                                                             \
			store_relaxed(missing, true);                                                  \
		do                                                                                     \
			result = next ? next arguments                                                 \
			              : (int)with_errno(sys(newfstatat, folder, path, status, flags)); \
		while (service_is_running() && makes_way(result, path));                               \
		return result;                                                                         \
	}

#define OVERRIDE_STATS(size)                                                                               \
	OVERRIDE_STAT(stat##size, (const char *path, void *status), (path, status), AT_FDCWD, 0)           \
	OVERRIDE_STAT(__xstat##size, (int form, const char *path, void *status), (form, path, status),     \
	              AT_FDCWD, 0)                                                                         \
	OVERRIDE_STAT(fstatat##size, (int folder, const char *path, void *status, int flags),              \
	              (folder, path, status, flags), folder, flags)                                        \
	OVERRIDE_STAT(__fxstatat##size, (int form, int folder, const char *path, void *status, int flags), \
	              (form, folder, path, status, flags), folder, flags)
/* NOLINTEND(bugprone-macro-parentheses) */

OVERRIDE_STATS()
OVERRIDE_STATS(64)
