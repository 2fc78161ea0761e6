// The profile survives SIGSEGV, and the host still dies of it.
// expect: main;doomed;burn = 400
#include "host.h"
NAMED void doomed(void)
{
	burn(400);
}
int main(void)
{
	doomed();
	*(volatile int *)0 = 1; // NOLINT(clang-analyzer-core.NullDereference)
}
