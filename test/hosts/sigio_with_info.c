// The host's own descriptor signals with si_fd, on the very number that the profiler's event had.
// env: SELFPROF_FREQ=10000
// expect: work;burn >= 170
#include "host.h"
static volatile sig_atomic_t seen, strange;
static int ends[2];
static void on_io(int sig, siginfo_t *info, void *context)
{
	seen += sig == SIGIO;
	strange += !context || info->si_fd != ends[0] || info->si_code != POLL_IN;
}
NAMED void work(void)
{
	burn(0.1);
}
int main(void)
{
	char c;
	REQUIRE(pipe(ends) == 0);
	sigaction(SIGIO, &(struct sigaction){.sa_sigaction = on_io, .sa_flags = SA_SIGINFO}, NULL);
	fcntl(ends[0], F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()});
	fcntl(ends[0], F_SETSIG, SIGIO);
	fcntl(ends[0], F_SETFL, O_ASYNC);
	for (int i = 0; i < 1800; i++) {
		REQUIRE(write(ends[1], "x", 1) == 1 && read(ends[0], &c, 1) == 1);
		work();
	}
	printf("%d signals, %d strange\n", (int)seen, (int)strange);
}
