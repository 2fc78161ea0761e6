// An alarm ends each kind of wait, also where its handler now and then jumps out.
// HOST_TRIES asks for that many alarms, where the default is some seconds' worth.
// expect: main;burn = 50
#include "host.h"
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#define KINDS 11
static volatile sig_atomic_t alarms, jumps;
static sigjmp_buf back;
static int full[2], listener, counter, poller, locked, rival;
static pid_t child;
static void on_alarm(int sig)
{
	alarms++;
	if (jumps)
		siglongjmp(back, sig);
}
static long wait_in(long kind)
{
	static int word;
	uint64_t value = 0;
	switch (kind) {
	case 0:
		return accept(listener, NULL, NULL);
	case 1:
		return waitpid(child, NULL, 0);
	case 2:
		return write(full[1], &value, 1);
	case 3:
		return flock(rival, LOCK_EX);
	case 4:
		return fcntl(rival, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
	case 5:
		return read(counter, &value, sizeof value);
	case 6:
		return syscall(SYS_futex, &word, 0, 0, NULL);
	case 7:
		return epoll_wait(poller, &(struct epoll_event){0}, 1, -1);
	case 8:
		return pause();
	case 9:
		return sleep(100) ? -1 : 0;
	default:
		return open("fifo", O_RDONLY);
	}
}
static long sleeps(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}
static void prepare(void)
{
	struct sockaddr unnamed = {.sa_family = AF_UNIX};
	REQUIRE(pipe2(full, O_NONBLOCK) == 0);
	while (write(full[1], &unnamed, sizeof unnamed) > 0) {
	}
	fcntl(full[1], F_SETFL, 0);
	listener = socket(AF_UNIX, SOCK_STREAM, 0);
	REQUIRE(bind(listener, &unnamed, sizeof unnamed.sa_family) == 0 && listen(listener, 1) == 0);
	counter = eventfd(0, 0);
	poller = epoll_create1(0);
	locked = open("lock", O_RDWR | O_CREAT, 0600);
	rival = open("lock", O_RDWR);
	REQUIRE(flock(locked, LOCK_EX) == 0);
	REQUIRE(fcntl(locked, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0);
	REQUIRE(mkfifo("fifo", 0600) == 0 || errno == EEXIST);
	if (!(child = fork()))
		_exit(prctl(PR_SET_PDEATHSIG, SIGKILL) || sleep(600));
}
int main(void)
{
	const char *wanted = getenv("HOST_TRIES");
	static long lost, tries;
	burn(50);
	prepare();
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
	double until = ms_on(CLOCK_MONOTONIC) + (getenv("HOST_IN_HASTE") ? 20 : 2000);
	for (; wanted ? tries < atol(wanted) : ms_on(CLOCK_MONOTONIC) < until; tries++) {
		alarms = 0;
		if (!sigsetjmp(back, 1)) {
			jumps = tries % 7 == 0;
			// The interval is a rescue. Without it a lost alarm is a sleep for ever.
			setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 100}}, NULL);
			long before = sleeps();
			int early = alarms;
			REQUIRE(wait_in(tries % KINDS) < 0 && errno == EINTR && alarms);
			lost += !early && alarms >= 2 && sleeps() - before >= 2;
		}
		jumps = 0;
		setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
	}
	kill(child, SIGKILL);
	fprintf(stderr, "of %ld alarms\n", tries);
	printf("%ld lost\n", lost);
}
