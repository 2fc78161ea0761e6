// A wait that follows hard on some work runs for its whole time, even where the tick's signal comes late.
// expect: main;burn = 360
// fine: it works for 3 ms at a time
#include "host.h"
#include <poll.h>
#include <sys/epoll.h>
#define WAIT_MS 4
static int wait_in_some_way(int way, int epoll)
{
	struct timespec limit = {0, WAIT_MS * 1000000L};
	struct epoll_event ready;
	sigset_t set;
	sigemptyset(&set);
	switch (way) {
	case 0:
		return epoll_wait(epoll, &ready, 1, WAIT_MS);
	case 1:
		return epoll_pwait(epoll, &ready, 1, WAIT_MS, &set);
	case 2:
		return poll(NULL, 0, WAIT_MS);
	default:
		sigaddset(&set, SIGUSR1);
		return sigtimedwait(&set, NULL, &limit) < 0 && errno == EAGAIN ? 0 : -1;
	}
}
int main(void)
{
	int epoll = epoll_create1(0), cut_short[4] = {0};
	for (int i = 0; i < 120; i++) {
		burn(3);
		double before = ms_on(CLOCK_MONOTONIC);
		cut_short[i % 4] +=
			wait_in_some_way(i % 4, epoll) != 0 || ms_on(CLOCK_MONOTONIC) - before < WAIT_MS - 1;
	}
	printf("cut short: %d %d %d %d\n", cut_short[0], cut_short[1], cut_short[2], cut_short[3]);
}
