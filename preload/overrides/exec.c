/* exec and spawn. */
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/process.h"
#include "lifecycle/handover.h"
#include "overrides/override.h"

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

/* Of glibc 2.39. A program that looks for them with dlsym finds these on any glibc. */
#define OVERRIDE_PIDFD_SPAWN(name)                                                                       \
	OVERRIDE(int, name,                                                                              \
	         (int *pidfd, const char *path, const void *actions, const void *attributes, words argv, \
	          words envp))                                                                           \
	{                                                                                                \
		if (!NEXT_OF(name))                                                                      \
			return ENOSYS;                                                                   \
		struct handover handover = handover_begin(false);                                        \
		return (int)handover_end(&handover,                                                      \
		                         NEXT_OF(name)(pidfd, path, actions, attributes, argv, envp));   \
	}

OVERRIDE_PIDFD_SPAWN(pidfd_spawn)
OVERRIDE_PIDFD_SPAWN(pidfd_spawnp)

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
