// A SIGIO that is not the profiler's has its default action, and ends the host.
// expect: main;doomed;burn = 200
#include "host.h"
NAMED void doomed(void)
{
	burn(200);
}
int main(void)
{
	doomed();
	kill(getpid(), SIGIO);
	puts("survived");
}
