/* Sends two events to one signal, and asks in the handler which of them fired.
 *
 *   cc which_event.c $(pkg-config --cflags --libs selfprof)
 */
#include <selfprof.h>
#include <stdio.h>
#include <sys/mman.h>

static struct selfprof_event_list *events;
static struct selfprof_event *volatile fired;

static void on_overflow(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)context;
	fired = selfprof_event_list_find_fd(events, info->si_fd);
}

/* Uses some CPU time, and causes a page fault. */
static void work(void)
{
	volatile char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; page != MAP_FAILED && i < 10000; i++)
		page[0]++;
	munmap((void *)page, 1);
}

int main(void)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .signal = SIGIO, .handler = on_overflow);

	events = selfprof_event_list_open("task-clock,page-faults/period=100/", &opts);
	for (size_t i = 0; i < 2; i++) {
		fired = NULL;
		if (!events || selfprof_event_refresh(selfprof_event_list_at(events, i), 1) < 0) {
			fprintf(stderr, "%s\n", selfprof_event_error());
			return 1;
		}
		while (!fired)
			work();
		printf("%s fired\n", selfprof_event_name(fired));
	}
	selfprof_event_list_close(events);
	return 0;
}
