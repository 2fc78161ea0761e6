// Stacks pass through a signal handler, alloca, a realigned frame, a libc callback and the vDSO.
// expect: main;interrupted;.*handler;burn = 200
// expect: main;variable;aligned;burn = 200
// expect: main;sorted;.*compare;burn = 200
// expect: main;clock_reader = 200
#include "host.h"
#include <alloca.h>
NAMED void handler(int sig)
{
	burn(200 + sig - SIGUSR1);
}
NAMED void interrupted(void)
{
	raise(SIGUSR1);
}
NAMED int aligned(int n)
{
	volatile char a[64] __attribute__((aligned(128)));
	volatile char v[n];
	a[0] = v[0] = 1;
	burn(200);
	return a[0];
}
NAMED int variable(int n)
{
	volatile char *p = alloca(n);
	p[0] = 1;
	return aligned(n) + p[0];
}
NAMED int compare(const void *a, const void *b)
{
	burn(200);
	return a < b;
}
NAMED void sorted(void)
{
	int two[2] = {0};
	qsort(two, 2, sizeof(int), compare);
}
NAMED void clock_reader(void)
{
	double end = ms_on(CLOCK_THREAD_CPUTIME_ID) + 200;
	while (ms_on(CLOCK_THREAD_CPUTIME_ID) < end)
		for (int i = 0; i < 10000; i++)
			ms_on(CLOCK_MONOTONIC);
}
int main(void)
{
	signal(SIGUSR1, handler);
	interrupted();
	variable(999);
	sorted();
	clock_reader();
}
