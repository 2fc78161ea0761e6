// Children are followed through every way of starting one, in another directory; so is a host whose exec fails.
// expect: in_child;burn = 600
// expect: after_failure;burn = 200
#include "host.h"
#include <spawn.h>
#include <sys/syscall.h>
NAMED void in_child(void)
{
	burn(100);
}
NAMED void after_failure(void)
{
	burn(200);
}
int main(int argc, char **argv)
{
	char *again[] = {argv[0], "child", NULL}, command[4200];
	pid_t child;
	if (argc > 1) {
		in_child();
		return 0;
	}
	REQUIRE(chdir("/") == 0);
	snprintf(command, sizeof command, "'%s' child", argv[0]);
	REQUIRE(system(command) == 0 && pclose(popen(command, "r")) == 0);
	REQUIRE(posix_spawn(&child, argv[0], NULL, NULL, again, environ) == 0 && status_of(child) == 0);
	child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
	if (!child) {
		execv(argv[0], again);
		_exit(1);
	}
	REQUIRE(status_of(child) == 0);
	if (!(child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))) {
		in_child();
		_exit(0);
	}
	REQUIRE(status_of(child) == 0);
	if (!(child = fork())) {
		syscall(SYS_execve, argv[0], again, environ);
		_exit(1);
	}
	REQUIRE(status_of(child) == 0);
	REQUIRE(execl("/no/such/program", "x", NULL) < 0 && errno == ENOENT);
	after_failure();
}
