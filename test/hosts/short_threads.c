// Threads that end before one sampling period has passed still get their share.
// expect: brief;burn = 570..720
// fine: each thread works for 300 us
#include "host.h"
NAMED void *brief(void *p)
{
	burn(0.3);
	return p;
}
int main(void)
{
	for (int i = 0; i < 2000; i++)
		pthread_join(start(brief, NULL), NULL);
}
