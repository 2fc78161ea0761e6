// launcher: perf_event_open is refused, as in a default container; a profile still comes.
// expect: main;work;burn = 500
// ticks: it has no perf events
#include "host.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
NAMED void work(void)
{
	burn(500);
}
int main(int argc, char **argv)
{
	if (argc > 1) {
		struct sock_filter rules[] = {
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		};
		struct sock_fprog filter = {4, rules};
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
		return execvp(argv[1], argv + 1);
	}
	work();
}
