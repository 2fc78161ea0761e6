// Ctrl-Z and fg end no sleep early, in a program that has handlers and now and then runs one, alone and with
// a second thread.
// HOST_TRIES asks for that many stops, where the default is some seconds' worth.
// expect: main;burn = 50
#include "host.h"
#include <poll.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <threads.h>
#define KINDS 9
#define LENGTH_NS 1000000
static volatile sig_atomic_t handled;
static volatile int *finished;
static void on_signal(int sig)
{
	handled = sig;
}
// Whether the sleep ran its course.
static int sleep_by(long kind)
{
	struct timespec length = {0, LENGTH_NS}, until;
	static sem_t never;
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += (until.tv_nsec + LENGTH_NS) / 1000000000;
	until.tv_nsec = (until.tv_nsec + LENGTH_NS) % 1000000000;
	switch (kind) {
	case 0:
		return poll(NULL, 0, 1) == 0;
	case 1:
		return usleep(LENGTH_NS / 1000) == 0;
	case 2:
		return nanosleep(&length, &length) == 0;
	case 3:
		return select(0, NULL, NULL, NULL, &(struct timeval){0, LENGTH_NS / 1000}) == 0;
	case 4:
		return pselect(0, NULL, NULL, NULL, &length, NULL) == 0;
	case 5:
		return ppoll(NULL, 0, &length, NULL) == 0;
	case 6:
		return clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL) == 0;
	case 7:
		return thrd_sleep(&length, NULL) == 0;
	default:
		return sem_timedwait(&never, &until) < 0 && errno == ETIMEDOUT;
	}
}
static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}
static int sleeper(int threaded)
{
	long failed = 0, early = 0, calls = 0;
	if (threaded)
		start(idle, NULL);
	for (; !*finished; calls++) {
		handled = 0;
		double before = ms_on(CLOCK_MONOTONIC);
		if (sleep_by(calls % KINDS))
			early += ms_on(CLOCK_MONOTONIC) - before < 0.99;
		else
			failed += !handled;
	}
	fprintf(stderr, "of %ld sleeps, %ld failed with no handler run and %ld ended early\n", calls, failed,
	        early);
	return failed || early;
}
static void stop_and_continue(int threaded)
{
	const char *wanted = getenv("HOST_TRIES");
	int status;
	*finished = 0;
	pid_t child = fork();
	if (!child)
		_exit(sleeper(threaded));
	double until = ms_on(CLOCK_MONOTONIC) + (getenv("HOST_IN_HASTE") ? 50 : 1500);
	for (long stops = 0; wanted ? stops < atol(wanted) : ms_on(CLOCK_MONOTONIC) < until; stops++) {
		kill(child, SIGSTOP);
		REQUIRE(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
		kill(child, SIGCONT);
		usleep(100);
		if (stops % 50 == 0)
			kill(child, SIGUSR1);
	}
	*finished = 1;
	puts(status_of(child) ? "a sleep was cut short" : "every sleep ran its course");
}
int main(void)
{
	burn(50);
	finished = mmap(NULL, sizeof *finished, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	signal(SIGUSR1, on_signal);
	signal(SIGALRM, on_signal);
	stop_and_continue(0);
	stop_and_continue(1);
}
