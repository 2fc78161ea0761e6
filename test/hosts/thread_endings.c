// Threads with the smallest stacks return, exit or are cancelled, and leave no descriptor, timer or mapping.
// expect: ending;burn = 540..680
// expect: destructor;burn = 260..350
// fine: each thread works for 2 ms
#include "host.h"
#include <dirent.h>
#include <limits.h>
static pthread_key_t key;
static pthread_barrier_t gate;
NAMED void destructor(void *p)
{
	burn(p ? 1 : 0);
}
NAMED void *ending(void *way)
{
	pthread_setspecific(key, &key);
	burn(2);
	pthread_barrier_wait(&gate);
	if (way == (void *)1)
		pthread_exit(NULL);
	while (way == (void *)2)
		pause();
	return NULL;
}
static int lines(const char *path, const char *unless)
{
	FILE *file = fopen(path, "r");
	char line[512];
	int count = 0;
	while (file && fgets(line, sizeof line, file))
		count += !strstr(line, unless);
	return file ? count + fclose(file) : 0;
}
static int entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;
	REQUIRE(folder);
	while (readdir(folder))
		count++;
	return count + closedir(folder);
}
static void wave(void)
{
	pthread_t threads[30];
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
	for (intptr_t i = 0; i < 30; i++)
		REQUIRE(pthread_create(&threads[i], &small, ending, (void *)(i % 3)) == 0);
	pthread_barrier_wait(&gate);
	for (int i = 0; i < 30; i++)
		REQUIRE((i % 3 != 2 || pthread_cancel(threads[i]) == 0) &&
		        pthread_join(threads[i], NULL) == 0);
}
int main(void)
{
	pthread_key_create(&key, destructor);
	pthread_barrier_init(&gate, NULL, 31);
	wave();
	int descriptors = entries("/proc/self/fd"), timers = lines("/proc/self/timers", "\t"),
	    mappings = lines("/proc/self/maps", "/");
	for (int i = 0; i < 9; i++)
		wave();
	REQUIRE(entries("/proc/self/fd") == descriptors && lines("/proc/self/timers", "\t") == timers);
	REQUIRE(lines("/proc/self/maps", "/") <= mappings + 8); /* neighbours merge, or do not */
}
