/* Takes a signal for each millisecond of this thread's CPU time, three times and no more.
 *
 *   cc overflow_limit.c $(pkg-config --cflags --libs selfprof)
 */
#include <selfprof.h>
#include <stdio.h>

static volatile sig_atomic_t overflows, finished;

static void on_overflow(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)context;
	overflows++;
	finished = info->si_code == POLL_HUP;
}

int main(void)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .period = 1000000, .signal = SIGIO, .handler = on_overflow);
	struct selfprof_event *event = selfprof_event_open("task-clock", &opts);

	if (!event || selfprof_event_refresh(event, 3) < 0) {
		fprintf(stderr, "%s\n", selfprof_event_error());
		return 1;
	}
	while (!finished)
		continue;
	printf("%d overflows, the last with POLL_HUP\n", overflows);
	selfprof_event_close(event);
	return 0;
}
