// The profile survives an unhandled SIGTERM, and the host still dies of it.
// expect: main;doomed;burn = 400
#include "host.h"
NAMED void doomed(void)
{
	burn(400);
}
int main(void)
{
	doomed();
	kill(getpid(), SIGTERM);
}
