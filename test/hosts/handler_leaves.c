// Handlers that block every signal do work, and are left by longjmp, by siglongjmp and by exit.
// expect: on_signal;burn = 300
// expect: main;afterwards;burn = 200
#include "host.h"
#include <setjmp.h>
static sigjmp_buf back;
static int round_number;
NAMED void on_signal(int sig)
{
	burn(100);
	if (round_number == 2)
		exit(sig);
	siglongjmp(back, 1);
}
NAMED void afterwards(void)
{
	sigset_t now;
	burn(100);
	sigprocmask(SIG_BLOCK, NULL, &now);
	printf("SIGIO blocked: %d\n", sigismember(&now, SIGIO));
}
int main(void)
{
	struct sigaction action = {.sa_handler = on_signal};
	sigfillset(&action.sa_mask);
	sigaction(SIGUSR1, &action, NULL);
	sigdelset(&action.sa_mask, SIGIO);
	for (round_number = 0;; round_number++) {
		if (!sigsetjmp(back, round_number == 0)) {
			sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
			raise(SIGUSR1);
		}
		afterwards();
	}
}
