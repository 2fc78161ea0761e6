// launcher: the soft descriptor limit is 1024; 600 threads must leave the host its 900 files.
// expect: worker;burn = 540..690
// fine: each thread works for 1 ms
#include "host.h"
static pthread_barrier_t gate;
NAMED void *worker(void *p)
{
	burn(1);
	pthread_barrier_wait(&gate);
	pthread_barrier_wait(&gate);
	return p;
}
int main(int argc, char **argv)
{
	static pthread_t t[600];
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	if (argc > 1) {
		limit.rlim_cur = 1024;
		setrlimit(RLIMIT_NOFILE, &limit);
		return execvp(argv[1], argv + 1);
	}
	pthread_barrier_init(&gate, NULL, 601);
	for (int i = 0; i < 600; i++)
		t[i] = start(worker, NULL);
	pthread_barrier_wait(&gate);
	for (int i = 0; i < 900; i++) {
		int fd = open("/dev/null", O_RDONLY);
		REQUIRE(fd >= 0 && fd < 1024);
	}
	pthread_barrier_wait(&gate);
	for (int i = 0; i < 600; i++)
		pthread_join(t[i], NULL);
}
