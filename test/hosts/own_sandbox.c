// The host forbids itself perf events, and later all but three calls: it is sampled for as long as it can be.
// expect: without_perf;burn = 300
// ticks: its thread has no perf event
#include "host.h"

#include "filters.h"
NAMED void *without_perf(void *p)
{
	burn(300);
	return p;
}
int main(void)
{
	install_filter((int[]){SYS_perf_event_open}, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	pthread_join(start(without_perf, NULL), NULL);
	install_filter((int[]){SYS_write, SYS_exit_group, SYS_clock_gettime}, 3, SECCOMP_RET_ALLOW,
	               SECCOMP_RET_KILL_PROCESS);
	burn(100);
	return write(1, "alive\n", 6) != 6;
}
