/* exec and spawn. A new program inherits the signal mask, ignored signals and pending ones, and
 * a pending overflow signal would end it. */
#include "host/exec.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/process.h"
#include "host/actions.h"
#include "host/override.h"
#include "host/signals.h"
#include "profiler.h"

struct handover handover_begin(bool replaces)
{
	struct handover handover = {0};

	if (!load_acquire(signals.active))
		return handover;
	handover.mask = signals_block_all();
	handover.changed = true;
	handover.ends_image = replaces && profiler_is_on() && process_is_ours();
	if (handover.ends_image)
		profiler_before_exec();
	actions_show_ignored(true);
	signals_restore(mask_seen_by_host(handover.mask));
	return handover;
}

long handover_end(const struct handover *handover, long result)
{
	int saved_errno = errno;

	if (!handover->changed)
		return result;
	signals_block_all();
	actions_show_ignored(false);
	if (handover->ends_image)
		profiler_after_failed_exec();
	signals_restore(thread_signals.hidden
	                        ? mask_to_real(mask_to_host(handover->mask, false), thread_signals.hidden)
	                        : handover->mask);
	errno = saved_errno;
	return result;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own */
#define OVERRIDE_STARTER(type, name, replaces, parameters, arguments)                \
	OVERRIDE(type, name, parameters)                                             \
	{                                                                            \
		struct handover handover = handover_begin(replaces);                 \
		return (type)handover_end(&handover, (long)NEXT_OF(name) arguments); \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

typedef char *const *words;

OVERRIDE_STARTER(int, execve, true, (const char *path, words argv, words envp), (path, argv, envp))
OVERRIDE_STARTER(int, execv, true, (const char *path, words argv), (path, argv))
OVERRIDE_STARTER(int, execvp, true, (const char *file, words argv), (file, argv))
OVERRIDE_STARTER(int, execvpe, true, (const char *file, words argv, words envp), (file, argv, envp))
OVERRIDE_STARTER(int, fexecve, true, (int fd, words argv, words envp), (fd, argv, envp))
OVERRIDE_STARTER(int, system, false, (const char *command), (command))
OVERRIDE_STARTER(FILE *, popen, false, (const char *command, const char *mode), (command, mode))
OVERRIDE_STARTER(int, posix_spawn, false,
                 (pid_t * pid, const char *path, const void *actions, const void *attributes, words argv,
                  words envp),
                 (pid, path, actions, attributes, argv, envp))
OVERRIDE_STARTER(int, posix_spawnp, false,
                 (pid_t * pid, const char *file, const void *actions, const void *attributes, words argv,
                  words envp),
                 (pid, file, actions, attributes, argv, envp))

OVERRIDE(int, execveat, (int folder, const char *path, words argv, words envp, int flags))
{
	struct handover handover = handover_begin(true);

	return (int)handover_end(&handover, with_errno(sys(execveat, folder, path, argv, envp, flags)));
}

enum list_form { LIST_PLAIN, LIST_SEARCHED, LIST_WITH_ENVIRONMENT };

static int exec_list(const char *path, const char *first, va_list rest, enum list_form form)
{
	size_t count = 1;
	va_list counting;

	va_copy(counting, rest);
	for (const char *word = first; word; word = va_arg(counting, const char *))
		count++;
	va_end(counting);

	const char *argv[count];
	argv[0] = first;
	for (size_t i = 1; i < count; i++)
		argv[i] = va_arg(rest, const char *);
	if (form == LIST_WITH_ENVIRONMENT)
		return override_execve(path, (words)argv, va_arg(rest, words));
	return (form == LIST_SEARCHED ? override_execvp : override_execv)(path, (words)argv);
}

#define OVERRIDE_LIST(name, form)                                       \
	OVERRIDE(int, name, (const char *path, const char *first, ...)) \
	{                                                               \
		va_list rest;                                           \
		va_start(rest, first);                                  \
		int result = exec_list(path, first, rest, form);        \
		va_end(rest);                                           \
		return result;                                          \
	}

OVERRIDE_LIST(execl, LIST_PLAIN)
OVERRIDE_LIST(execlp, LIST_SEARCHED)
OVERRIDE_LIST(execle, LIST_WITH_ENVIRONMENT)
