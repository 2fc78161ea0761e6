// Each signal in turn is blocked, sent, waited for, handled and ignored; the host prints all that it sees.
// expect: try_signal;work;burn = 108..140
#include "host.h"
static volatile sig_atomic_t handled, blocked_inside;
NAMED void work(void)
{
	burn(2);
}
static void on_signal(int sig)
{
	sigset_t now;
	sigprocmask(SIG_BLOCK, NULL, &now);
	blocked_inside = sigismember(&now, SIGIO);
	handled = sig;
}
static void try_signal(int sig)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = sig % 2 ? SA_ONSTACK : SA_RESTART},
			 seen;
	sigset_t one, pending;
	siginfo_t info;
	sigemptyset(&one);
	sigaddset(&one, sig);
	sigaddset(&action.sa_mask, SIGIO);
	REQUIRE(sigaction(sig, &action, NULL) == 0 && sigaction(sig, NULL, &seen) == 0);
	printf("%d: %d %x %d", sig, seen.sa_handler == on_signal, seen.sa_flags,
	       sigismember(&seen.sa_mask, SIGIO));
	sigprocmask(SIG_BLOCK, &one, NULL);
	REQUIRE(kill(getpid(), sig) == 0);
	work();
	sigpending(&pending);
	printf(" pending %lx", pending.__val[0]);
	REQUIRE(sigwaitinfo(&one, &info) == sig && info.si_pid == getpid());
	handled = 0;
	REQUIRE(raise(sig) == 0 && handled == 0);
	sigprocmask(SIG_UNBLOCK, &one, NULL);
	printf(" handled %d %d", handled, blocked_inside);
	printf(" was %d\n", signal(sig, SIG_IGN) == on_signal);
	REQUIRE(raise(sig) == 0);
}
int main(void)
{
	for (int sig = 1; sig <= SIGRTMAX; sig++)
		if (sig != SIGKILL && sig != SIGSTOP && (sig < 32 || sig >= SIGRTMIN))
			try_signal(sig);
}
