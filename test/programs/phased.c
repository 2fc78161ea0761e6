/* Does what its arguments say, in order. */
#include <dlfcn.h>
#include <grp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "host.h"

NAMED static void early(double ms)
{
	burn(ms);
}

NAMED static void middle(double ms)
{
	burn(ms);
}

NAMED static void late(double ms)
{
	burn(ms);
}

/* Through a copy of the library that is opened by its path. */
static void start_and_label(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	REQUIRE(library);
	int (*start_it)(void) = dlsym(library, "selfprof_start");
	int (*label)(const char *, const char *) = dlsym(library, "selfprof_label_set");
	REQUIRE(start_it() == 0 && label("by", "copy") == 0);
}

static void hide(const char *folder)
{
	REQUIRE(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
	REQUIRE(mount("none", folder, "tmpfs", 0, NULL) == 0);
}

/* As a runtime with system calls of its own would. */
static void chroot_unseen(const char *path)
{
	long (*call)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");

	REQUIRE(call(SYS_chroot, path) == 0);
}

static void act(const char *verb, const char *what)
{
	double number = strtod(what, NULL);

	if (!strcmp(verb, "early"))
		early(number);
	else if (!strcmp(verb, "middle"))
		middle(number);
	else if (!strcmp(verb, "late"))
		late(number);
	else if (!strcmp(verb, "run"))
		REQUIRE(system(what) == 0); /* NOLINT(cert-env33-c) */
	else if (!strcmp(verb, "sleep"))
		usleep((useconds_t)(number * 1000));
	else if (!strcmp(verb, "copy"))
		start_and_label(what);
	else if (!strcmp(verb, "chroot"))
		REQUIRE(chroot(what) == 0);
	else if (!strcmp(verb, "chroot-unseen"))
		chroot_unseen(what);
	else if (!strcmp(verb, "hide"))
		hide(what);
	else if (!strcmp(verb, "user"))
		REQUIRE(setgroups(0, NULL) == 0 && setuid((uid_t)number) == 0);
	else
		REQUIRE(!strcmp(verb, "signal") && raise((int)number) == 0);
}

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2)
		act(argv[i], argv[i + 1]);
}
