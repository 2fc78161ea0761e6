// A thread that is never joined does not get to run on after the destructors while the profile is sealed.
// repeat: 3
// expect: main;burn = 100
#include "host.h"

static volatile int destroyed;

__attribute__((destructor)) static void destroy(void)
{
	destroyed = 1;
}

/* Counting its own turns, and not time, keeps a busy machine from failing it. */
static void *trip_over_the_destructor(void *unused)
{
	for (int turns = 0; turns < 25; turns += destroyed)
		usleep(200);
	_exit(3);
	return unused;
}

int main(void)
{
	start(trip_over_the_destructor, NULL);
	burn(100);
}
