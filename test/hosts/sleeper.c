// Calls that SA_RESTART does not restart are never cut short.
// expect: work;burn >= 300
#include "host.h"
#include <poll.h>
#include <sys/select.h>
NAMED void work(void)
{
	burn(0.04);
}
int main(void)
{
	int interrupted = 0;
	for (int i = 0; i < 4000; i++) {
		struct timespec t = {0, 1000};
		struct timeval v = {0, 1};
		work();
		interrupted += nanosleep(&t, NULL) < 0;
		interrupted += ppoll(NULL, 0, &t, NULL) < 0;
		work();
		interrupted += select(0, NULL, NULL, NULL, &v) < 0;
	}
	printf("%d interrupted\n", interrupted);
}
