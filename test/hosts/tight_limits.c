// launcher: 16 descriptors and no locked memory; the host has every descriptor, and a profile.
// expect: worker;burn = 400
// ticks: it has no room for perf events
#include "host.h"
NAMED void *worker(void *p)
{
	burn(100);
	return p;
}
int main(int argc, char **argv)
{
	int count = 0;
	if (argc > 1) {
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16});
		setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0});
		return execvp(argv[1], argv + 1);
	}
	pthread_join(start(worker, NULL), NULL);
	while (open("/dev/null", O_RDONLY) >= 0)
		count++;
	for (int i = 0; i < 3; i++)
		pthread_join(start(worker, NULL), NULL);
	printf("%d files\n", count);
}
