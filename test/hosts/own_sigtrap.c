// The host handles SIGTRAP: from breakpoints, raise and kill, on threads that were being sampled before.
// expect: main;burn = 100
// expect: work;burn = 200
#include "breakpoint.h"
#include "host.h"
static __thread volatile int breaks, raised;
static volatile int killed, strays;
static pthread_barrier_t ready;
static void handler(int sig, siginfo_t *info, void *context)
{
	(void)sig;
	if (info->si_code == SI_TKILL)
		raised++;
	else if (info->si_code == SI_USER)
		killed++;
	else if (info->si_code == BREAKPOINT_CODE)
		breaks++, step_over_breakpoint(context);
	else
		strays++;
}
NAMED static void *work(void *unused)
{
	burn(50);
	pthread_barrier_wait(&ready);
	pthread_barrier_wait(&ready);
	for (int i = 0; i < 1000; i++) {
		breakpoint();
		raise(SIGTRAP);
	}
	burn(50);
	printf("%d breakpoints, %d raised\n", breaks, raised);
	return unused;
}
int main(void)
{
	pthread_t threads[2];
	struct sigaction old;
	pthread_barrier_init(&ready, NULL, 3);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	burn(50);
	pthread_barrier_wait(&ready);
	sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, &old);
	pthread_barrier_wait(&ready);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	kill(getpid(), SIGTRAP);
	burn(50);
	printf("was default: %d; %d killed, %d strays\n", old.sa_handler == SIG_DFL, killed, strays);
}
