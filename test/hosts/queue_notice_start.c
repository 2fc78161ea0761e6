// A new process asks at once for notice of a message, and gets it. A race: one CPU makes it likely.
// env: SELFPROF_EVENTS=wall
// repeat: 3
// expect: main;burn >= 45
#include "host.h"
#include <mqueue.h>
#include <sched.h>
static volatile sig_atomic_t told;
static void on_message(int sig)
{
	told = sig == SIGUSR1;
}
int main(void)
{
	char text[32];
	int lost = 0;
	cpu_set_t one = {0};
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof one, &one);
	sprintf(text, "/queue_notice.%d", getpid());
	mqd_t queue = mq_open(text, O_RDWR | O_CREAT | O_EXCL, 0600,
	                      &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 8});
	REQUIRE(queue >= 0 && mq_unlink(text) == 0);
	signal(SIGUSR1, on_message);
	for (int i = 0; i < 30; i++) {
		pid_t child = fork();
		if (!child) {
			REQUIRE(mq_notify(queue, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL,
			                                            .sigev_signo = SIGUSR1}) == 0);
			usleep(30000);
			REQUIRE(mq_send(queue, "x", 1, 0) == 0 && mq_receive(queue, text, 8, NULL) == 1);
			_exit(!told);
		}
		lost += status_of(child) != 0;
	}
	printf("%d of 30 notices lost\n", lost);
	burn(50);
}
