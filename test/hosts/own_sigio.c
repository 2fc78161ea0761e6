// The host uses SIGIO itself: it gets each of its own signals and none of the profiler's.
// expect: work;burn = 400
#include "host.h"
static volatile sig_atomic_t seen;
static void on_io(int sig)
{
	seen += sig == SIGIO;
}
NAMED void work(void)
{
	burn(20);
}
int main(void)
{
	int p[2];
	char c;
	struct sigaction mine = {.sa_handler = on_io}, before;
	sigaction(SIGIO, &mine, &before);
	REQUIRE(before.sa_handler == SIG_DFL);
	REQUIRE(pipe(p) == 0);
	fcntl(p[0], F_SETOWN, getpid());
	fcntl(p[0], F_SETFL, O_ASYNC);
	for (int i = 0; i < 20; i++) {
		REQUIRE(write(p[1], "x", 1) == 1 && read(p[0], &c, 1) == 1);
		work();
	}
	printf("%d signals\n", (int)seen);
}
