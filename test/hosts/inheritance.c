// However a program is started, it gets the mask and ignored signals that the host set, and nothing pending.
// env: SELFPROF_FREQ=10000
// expect: main;(start_each_way;)?burn >= 9
// fine: each burn is shorter than a tick
#include "host.h"
#include <spawn.h>
static char *show[] = {"grep", "-E", "^(Sig|Shd)(Pnd|Blk|Ign)", "/proc/self/status", NULL}, *bare[] = {NULL};
static void start_each_way(void)
{
	pid_t child = fork();
	if (!child) {
		burn(3);
		execve("/bin/grep", show, bare);
		_exit(1);
	}
	REQUIRE(status_of(child) == 0);
	child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
	if (!child) {
		execle("/bin/grep", show[0], show[1], show[2], show[3], NULL, bare);
		_exit(1);
	}
	REQUIRE(status_of(child) == 0);
	REQUIRE(posix_spawn(&child, "/bin/grep", NULL, NULL, show, bare) == 0 && status_of(child) == 0);
}
int main(void)
{
	sigset_t set;
	start_each_way();
	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	sigprocmask(SIG_BLOCK, &set, NULL);
	start_each_way();
	sigfillset(&set);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGIO, SIG_IGN);
	signal(SIGSTKFLT, SIG_IGN);
	start_each_way();
	burn(3);
	execve("/bin/grep", show, bare);
}
