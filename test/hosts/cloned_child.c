// A child made by libc's clone, on a stack of its own, is profiled as a forked one is.
// expect: child;burn = 300
// expect: main;parent;burn = 100
#include "host.h"
#include <sched.h>
static char stack[1 << 18] __attribute__((aligned(16)));
NAMED int child(void *status)
{
	burn(300);
	return *(int *)status;
}
NAMED void parent(void)
{
	burn(100);
}
int main(void)
{
	int status = 3;
	pid_t told = 0,
	      pid = clone(child, stack + sizeof stack, CLONE_PARENT_SETTID | SIGCHLD, &status, &told);
	printf("%d %d\n", told == pid, status_of(pid));
	printf("%d\n", clone(NULL, stack + sizeof stack, SIGCHLD, NULL));
	parent();
}
