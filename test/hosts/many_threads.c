// Thousands of parked threads leave the host its share of vm.max_map_count, of which each takes two mappings bare.
// expect: main;burn = 50
#include "host.h"
#include <semaphore.h>
#define THREADS 3000
static sem_t up;
NAMED void *parked(void *p)
{
	sem_post(&up);
	for (;;)
		pause();
	return p;
}
static int count_mappings(void)
{
	static char buffer[65536];
	int fd = open("/proc/self/maps", O_RDONLY), count = 0;
	for (long n; (n = read(fd, buffer, sizeof buffer)) > 0;)
		while (n--)
			count += buffer[n] == '\n';
	return count;
}
int main(void)
{
	pthread_attr_t small;
	pthread_t thread;
	burn(50);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	int before = count_mappings();
	for (int i = 0; i < THREADS; i++) {
		REQUIRE(pthread_create(&thread, &small, parked, NULL) == 0);
		while (sem_wait(&up)) {
		}
	}
	int more = count_mappings() - before - 2 * THREADS;
	fprintf(stderr, "%d mappings more than the threads' own\n", more);
	puts(more < THREADS / 2 ? "few mappings" : "many mappings");
}
