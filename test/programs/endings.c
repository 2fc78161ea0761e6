/* Named threads and child processes that end in every way. */
#include "host.h"
#include <sys/prctl.h>

static void *finishes(void *p)
{
	prctl(PR_SET_NAME, "finishes");
	return p;
}

static void *lingers(void *barrier)
{
	pthread_barrier_wait(barrier);
	for (;;)
		pause();
	return NULL;
}

int main(void)
{
	pthread_barrier_t started;
	pid_t child;
	int gone[2]; /* at its end once the daemon is */

	REQUIRE(pipe(gone) == 0);
	if (!(child = fork()))
		_exit(3);
	status_of(child);
	if (!(child = fork()))
		raise(SIGKILL);
	status_of(child);
	if (!(child = fork()))
		execl("/bin/true", "true", "an argument", NULL);
	status_of(child);
	if (!(child = fork()))
		_exit(daemon(0, 0) == 0 && getsid(0) == getpid() && write(1, "lost", 4) == 4 ? 4 : 1);
	status_of(child);
	close(gone[1]);
	REQUIRE(read(gone[0], &child, 1) == 0);
	pthread_join(start(finishes, NULL), NULL);
	pthread_barrier_init(&started, NULL, 2);
	pthread_t thread = start(lingers, &started);
	pthread_barrier_wait(&started);
	pthread_setname_np(thread, "lingers");
	return 5;
}
