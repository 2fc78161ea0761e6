// The host closes standard input and opens it again, as the lowest free descriptor, while threads start.
// expect: main;burn >= 24
// expect: main;(open|close) >= 10
#include "host.h"
static int stop;
static void *brief(void *p)
{
	burn(0.3);
	return p;
}
static void *starter(void *p)
{
	while (!__atomic_load_n(&stop, __ATOMIC_RELAXED))
		pthread_join(start(brief, NULL), NULL);
	return p;
}
int main(void)
{
	burn(30);
	pthread_t thread = start(starter, NULL);
	for (int i = 0; i < 100000; i++) {
		close(STDIN_FILENO);
		REQUIRE(open("/dev/null", O_RDONLY) == STDIN_FILENO);
	}
	__atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
}
