// A signal to the process goes to the first thread, and ends its wait, however busy the other threads are.
// HOST_TRIES asks for that many signals, where the default is some seconds' worth.
// expect: main;burn = 50
#include "host.h"
#include <poll.h>
#include <sys/time.h>
enum { WHILE_RUNNING, IN_POLL, IN_READ, ONE_SHOT, FROM_OUTSIDE, FROM_CHILD, KINDS };
static volatile sig_atomic_t handled, elsewhere, misdescribed, finished, working;
static int ends[2], requests[2];
static pthread_t first;
static void on_signal(int sig)
{
	elsewhere += pthread_self() != first;
	handled = sig;
}
static void on_alarm(int sig, siginfo_t *info, void *context)
{
	(void)context;
	misdescribed += info->si_signo != sig || info->si_errno || info->si_code != SI_KERNEL;
	on_signal(sig);
	(void)!write(ends[1], "", 1); // for an alarm that comes before the read has begun
}
static void *work(void *unused)
{
	__atomic_add_fetch(&working, 1, __ATOMIC_SEQ_CST);
	while (!finished) {
	}
	return unused;
}
static int goes_on(long tries, double until)
{
	const char *wanted = getenv("HOST_TRIES");
	return wanted ? tries < atol(wanted) : !getenv("HOST_IN_HASTE") && ms_on(CLOCK_MONOTONIC) < until;
}
// Where the kernel does not show threads' masks, as under gVisor, the library cannot see to this.
static int shows_masks(void)
{
	char text[8192] = "";
	return read(open("/proc/self/status", O_RDONLY), text, sizeof text - 1) > 0 && strstr(text, "SigBlk");
}
static void send_when_asked(void)
{
	close(requests[1]);
	for (char byte; read(requests[0], &byte, 1) == 1;) {
		usleep(200);
		kill(getppid(), SIGUSR1);
	}
	_exit(0);
}
static void await_signal(int kind, pid_t sender)
{
	struct sigaction action = {.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO}, old;
	char byte;
	action.sa_flags |= kind == ONE_SHOT ? SA_RESETHAND : 0;
	sigaction(SIGALRM, &action, NULL);
	handled = 0;
	if (kind == FROM_OUTSIDE)
		REQUIRE(write(requests[1], "", 1) == 1);
	else if (kind == FROM_CHILD)
		kill(sender, SIGSTOP);
	else
		setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 300}}, NULL);
	int has_byte = kind == IN_READ && read(ends[0], &byte, 1) == 1;
	while (!handled)
		if (kind != WHILE_RUNNING)
			poll(NULL, 0, 5);
	REQUIRE(kind >= FROM_OUTSIDE || has_byte || read(ends[0], &byte, 1) == 1);
	sigaction(SIGALRM, NULL, &old);
	REQUIRE(old.sa_handler == (kind == ONE_SHOT ? SIG_DFL : action.sa_handler));
	if (kind == FROM_CHILD)
		for (handled = 0, kill(sender, SIGCONT); !handled;)
			poll(NULL, 0, 5);
}
int main(void)
{
	long tries = 0;
	burn(50);
	first = pthread_self();
	if (!shows_masks())
		return 0;
	REQUIRE(pipe(ends) == 0 && pipe(requests) == 0);
	pid_t sender = fork();
	if (!sender)
		send_when_asked();
	signal(SIGCHLD, on_signal);
	pthread_t workers[] = {start(work, NULL), start(work, NULL)};
	signal(SIGUSR1, on_signal);
	while (working < 2)
		usleep(1000);
	for (double until = ms_on(CLOCK_MONOTONIC) + 2500; goes_on(tries, until); tries++)
		await_signal(tries % KINDS, sender);
	finished = 1;
	for (int i = 0; i < 2; i++)
		pthread_join(workers[i], NULL);
	REQUIRE(signal(SIGCHLD, SIG_DFL) == on_signal && signal(SIGUSR1, SIG_DFL) == on_signal);
	close(requests[1]);
	REQUIRE(status_of(sender) == 0);
	fprintf(stderr, "of %ld signals\n", tries);
	printf("%d went to another thread, and %d were described wrongly\n", elsewhere, misdescribed);
}
