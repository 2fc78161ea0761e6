// launcher: perf_event_open is punished with death, as under systemd's SystemCallFilter=@system-service.
// expect: work;burn = 400
// ticks: it has no perf events
#include "host.h"

#include "filters.h"
NAMED void *work(void *p)
{
	burn(400);
	return p;
}
int main(int argc, char **argv)
{
	if (argc > 1) {
		install_filter((int[]){SYS_perf_event_open, SYS_process_vm_readv}, 2,
		               SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
		return execvp(argv[1], argv + 1);
	}
	pthread_join(start(work, NULL), NULL);
	REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}
