/* Has the kernel end it for one system call, given by number, and then does what makes the library busy. */
#include "host.h"

#include "filters.h"

static void on_signal(int sig)
{
	(void)sig;
}

NAMED void *work(void *unused)
{
	for (volatile int i = 0; i < 10000000; i++) {
	}
	return unused;
}

int main(int argc, char **argv)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	install_filter((int[]){atoi(argv[argc - 1])}, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	pthread_join(start(work, NULL), NULL);
	signal(SIGIO, on_signal);
	raise(SIGIO);

	pid_t child = fork();
	work(NULL);
	if (child)
		return status_of(child) != 0;
	return 0;
}
