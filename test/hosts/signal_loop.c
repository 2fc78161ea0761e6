// A server takes all its signals through sigtimedwait and signalfd, and gets none but its own.
// expect: serve;burn = 400
#include "host.h"
#include <sys/signalfd.h>
NAMED void serve(void)
{
	burn(2);
}
int main(void)
{
	sigset_t all;
	struct signalfd_siginfo got;
	struct timespec zero = {0};
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	int fd = signalfd(-1, &all, SFD_NONBLOCK);
	for (int i = 0; i < 200; i++) {
		serve();
		REQUIRE(sigtimedwait(&all, NULL, &zero) < 0);
		REQUIRE(read(fd, &got, sizeof got) < 0);
	}
	raise(SIGUSR1);
	REQUIRE(read(fd, &got, sizeof got) > 0 && got.ssi_signo == SIGUSR1);
}
