/* busy MODE: says "ready", works until its input closes, and exits with 7. With a number, it burns that many
 * milliseconds on each of two threads instead. It builds against musl too. */
#include "host.h"

static volatile int stopping;

NAMED void inner(double ms)
{
	burn(ms);
}

NAMED void *work(void *ms)
{
	do
		inner(ms ? (double)(long)ms : 5);
	while (!ms && !stopping);
	return NULL;
}

NAMED void *wait_and_work(void *unused)
{
	while (!stopping) {
		REQUIRE(usleep(30000) == 0);
		inner(10);
	}
	return unused;
}

NAMED void *descend(void *levels)
{
	volatile char frame[4096];

	frame[0] = 0;
	return (char *)(levels ? descend((char *)levels - 1) : work(NULL)) + frame[0];
}

NAMED void *read_random(void *unused)
{
	static char block[1 << 16];
	int fd = open("/dev/urandom", O_RDONLY);

	while (!stopping)
		REQUIRE(read(fd, block, sizeof block) == sizeof block);
	return unused;
}

NAMED void *brief(void *unused)
{
	inner(0.3);
	return unused;
}

/* Threads, forks and execs without pause. */
NAMED void *storm(void *unused)
{
	while (!stopping) {
		pthread_t threads[3] = {start(brief, NULL), start(brief, NULL), start(brief, NULL)};
		pid_t child = fork();
		int status;

		if (child == 0)
			_exit(execl("/proc/self/exe", "busy", "2", NULL));
		for (int i = 0; i < 3; i++)
			pthread_join(threads[i], NULL);
		REQUIRE(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
	}
	return unused;
}

int main(int argc, char **argv)
{
	long ms = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	const char *mode = argc == 2 ? argv[1] : "";
	pthread_t thread = strcmp(mode, "storm") == 0    ? start(storm, NULL)
	                   : strcmp(mode, "waits") == 0  ? start(wait_and_work, NULL)
	                   : strcmp(mode, "deep") == 0   ? start(descend, (void *)40)
	                   : strcmp(mode, "system") == 0 ? start(read_random, NULL)
	                                                 : start(work, (void *)ms);

	if (ms) {
		work((void *)ms);
	} else {
		REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
		REQUIRE(read(STDIN_FILENO, &(char){0}, 1) == 0);
	}
	stopping = 1;
	pthread_join(thread, NULL);
	return 7;
}
