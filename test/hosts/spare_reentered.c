// The host's handler for the library's spare signal is not entered again while it runs, nor after a jump out.
// expect: main;burn = 50
#include "host.h"
#include <setjmp.h>
static volatile int depth, deepest, calls, jumps, unblocked;
static sigjmp_buf out;
static void handler(int sig)
{
	sigset_t mask;
	if (++depth > deepest)
		deepest = depth;
	sigprocmask(SIG_BLOCK, NULL, &mask);
	unblocked += !sigismember(&mask, sig);
	if (++calls % 50)
		raise(sig);
	depth--;
	if (jumps)
		siglongjmp(out, 1);
}
int main(void)
{
	sigaction(SIGSTKFLT, &(struct sigaction){.sa_handler = handler}, NULL);
	raise(SIGSTKFLT);
	printf("%d calls, nested %d deep\n", calls, deepest);
	jumps = 1;
	if (!sigsetjmp(out, 1))
		raise(SIGSTKFLT);
	printf("%d calls with jumps, nested %d deep, %d unblocked\n", calls, deepest, unblocked);
	burn(50);
}
