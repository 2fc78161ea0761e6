/* exec and spawn. */
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/process.h"
#include "lifecycle/handover.h"
#include "lifecycle/successor.h"
#include "overrides/override.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own */
#define OVERRIDE_STARTER(type, name, replaces, parameters, arguments)                \
	OVERRIDE(type, name, parameters)                                             \
	{                                                                            \
		struct handover handover = handover_begin(replaces);                 \
		return (type)handover_end(&handover, (long)NEXT_OF(name) arguments); \
	}

/* For one that names its program, as `file`, and its environment, as `envp`. */
#define OVERRIDE_NAMING(name, replaces, searched, parameters, arguments)      \
	OVERRIDE(int, name, parameters)                                       \
	{                                                                     \
		if (!NEXT_OF(name))                                           \
			return ENOSYS;                                        \
		size_t room = successor_examine(file, searched, envp);        \
		char *copy[room + 1];                                         \
		envp = room ? successor_environment(envp, copy) : envp;       \
		struct handover handover = handover_begin(replaces);          \
		return (int)handover_end(&handover, NEXT_OF(name) arguments); \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

typedef char *const *words;

#define OVERRIDE_SPAWN(name, searched)                                                              \
	OVERRIDE_NAMING(name, false, searched,                                                      \
	                (int *child, const char *file, const void *actions, const void *attributes, \
	                 words argv, words envp),                                                   \
	                (child, file, actions, attributes, argv, envp))

OVERRIDE_NAMING(execve, true, false, (const char *file, words argv, words envp), (file, argv, envp))
OVERRIDE_NAMING(execvpe, true, true, (const char *file, words argv, words envp), (file, argv, envp))
OVERRIDE_STARTER(int, fexecve, true, (int fd, words argv, words envp), (fd, argv, envp))
OVERRIDE_STARTER(int, system, false, (const char *command), (command))
OVERRIDE_STARTER(FILE *, popen, false, (const char *command, const char *mode), (command, mode))
OVERRIDE_SPAWN(posix_spawn, false)
OVERRIDE_SPAWN(posix_spawnp, true)
/* Of glibc 2.39. A program that looks for them with dlsym finds these on any glibc. */
OVERRIDE_SPAWN(pidfd_spawn, false)
OVERRIDE_SPAWN(pidfd_spawnp, true)

#define OVERRIDE_WITH_ENVIRON(name, fuller, searched)                           \
	OVERRIDE(int, name, (const char *file, words argv))                     \
	{                                                                       \
		if (successor_examine(file, searched, environ))                 \
			return override_##fuller(file, argv, environ);          \
		struct handover handover = handover_begin(true);                \
		return (int)handover_end(&handover, NEXT_OF(name)(file, argv)); \
	}

OVERRIDE_WITH_ENVIRON(execv, execve, false)
OVERRIDE_WITH_ENVIRON(execvp, execvpe, true)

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
