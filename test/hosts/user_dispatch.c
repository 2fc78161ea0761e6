// The host has its system calls sent to its SIGSYS handler for a while, as Wine does, and computes meanwhile.
// expect: main;before;burn = 100
#include "host.h"
#include <sys/prctl.h>
static volatile char selector;
static volatile int caught;
static void on_call(int sig)
{
	selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	caught += sig == SIGSYS;
}
NAMED void before(void)
{
	burn(100);
}
int main(void)
{
	before();
	signal(SIGSYS, on_call);
	if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector) != 0)
		return 0;
	selector = SYSCALL_DISPATCH_FILTER_BLOCK;
	for (int i = 0; i < 100000000; i++)
		__asm__ volatile("");
	getppid();
	printf("%d caught\n", caught);
}
