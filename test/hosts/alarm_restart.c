// A handler without SA_RESTART ends a call that waits, and one with it does not, whatever tick comes between.
// HOST_TRIES asks for that many alarms, where the default is some seconds' worth.
// expect: main;burn = 50
#include "host.h"
#include <semaphore.h>
#include <sys/socket.h>
#include <sys/time.h>
static volatile sig_atomic_t alarms, ends_wait;
static int ends[2], other_stat;
static sem_t never, started;
static void on_alarm(int sig)
{
	alarms++;
	if (ends_wait)
		(void)!write(ends[1], &sig, 1);
}
static int wait_in(long kind)
{
	char byte;
	return kind == 0   ? (int)read(ends[0], &byte, 1)
	       : kind == 1 ? (int)recv(ends[0], &byte, 1, 0)
	                   : sem_wait(&never);
}
static long sleeps(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}
static int goes_on(long tries, double until)
{
	const char *wanted = getenv("HOST_TRIES");
	return wanted ? tries < atol(wanted) : !getenv("HOST_IN_HASTE") && ms_on(CLOCK_MONOTONIC) < until;
}
// While that thread is awake the kernel may give it the alarm, with or without a profiler.
static void await_sleep_of_other(void)
{
	char text[256] = "";
	while (other_stat > 0 && pread(other_stat, text, sizeof text - 1, 0) > 0 && !strstr(text, ") S "))
		usleep(50);
}
static long count_lost(double ms)
{
	long lost = 0, tries = 0;
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
	for (double until = ms_on(CLOCK_MONOTONIC) + ms; goes_on(tries, until); tries++) {
		await_sleep_of_other();
		alarms = 0;
		// The interval is a rescue. Without it a lost alarm is a sleep for ever.
		setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 100}}, NULL);
		long before = sleeps();
		int early = alarms;
		REQUIRE(wait_in(tries % 3) < 0 && errno == EINTR);
		lost += !early && alarms >= 2 && sleeps() - before >= 2;
		setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
	}
	fprintf(stderr, "%ld of %ld alarms lost\n", lost, tries);
	return lost;
}
static long count_failed(double ms)
{
	long failed = 0, tries = 0;
	ends_wait = 1;
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
	for (double until = ms_on(CLOCK_MONOTONIC) + ms; goes_on(tries, until); tries++) {
		setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100}}, NULL);
		while (wait_in(0) < 0)
			failed++;
	}
	ends_wait = 0;
	fprintf(stderr, "%ld of %ld reads failed that were to restart\n", failed, tries);
	return failed;
}
static void *idle(void *unused)
{
	other_stat = open("/proc/thread-self/stat", O_RDONLY);
	sem_post(&started);
	for (;;)
		pause();
	return unused;
}
int main(void)
{
	burn(50);
	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && sem_init(&never, 0, 0) == 0);
	printf("alone: %ld lost\n", count_lost(1500));
	printf("with SA_RESTART: %ld failed\n", count_failed(500));
	start(idle, NULL); // to which the kernel could give the signal
	sem_wait(&started);
	printf("beside a thread: %ld lost\n", count_lost(1000));
}
