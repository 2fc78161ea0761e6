// The library's spare signal, when the host has blocked it, reaches a call that unblocks it or waits for it.
// expect: main;burn = 50
#include "host.h"
#include <poll.h>
static volatile sig_atomic_t handled;
static sigset_t spare;
static void on_signal(int sig)
{
	handled = sig;
}
static int is_blocked(int sig)
{
	sigset_t mask;
	sigprocmask(SIG_BLOCK, NULL, &mask);
	return sigismember(&mask, sig);
}
static pid_t send_soon(void)
{
	pid_t child = fork();
	if (!child) {
		usleep(50000);
		_exit(kill(getppid(), SIGSTKFLT));
	}
	return child;
}
static void *await_spare(void *info)
{
	REQUIRE(sigtimedwait(&spare, info, &(struct timespec){20, 0}) == SIGSTKFLT);
	return NULL;
}
int main(void)
{
	sigset_t open;
	siginfo_t info;
	sigaddset(&spare, SIGSTKFLT);
	signal(SIGSTKFLT, on_signal);
	sigprocmask(SIG_BLOCK, &spare, &open);
	raise(SIGSTKFLT);
	REQUIRE(!handled && ppoll(NULL, 0, &(struct timespec){20, 0}, &open) < 0 && handled);
	handled = 0;
	pid_t child = send_soon();
	REQUIRE(sigsuspend(&open) < 0 && handled && status_of(child) == 0);
	REQUIRE(is_blocked(SIGSTKFLT) && !is_blocked(SIGIO));
	pthread_t waiter = start(await_spare, &info);
	child = send_soon();
	REQUIRE(usleep(200000) == 0 && pthread_join(waiter, NULL) == 0 && status_of(child) == 0);
	REQUIRE(info.si_code == SI_USER && info.si_pid == child && !info.si_errno);
	burn(50);
}
