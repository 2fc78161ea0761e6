/* Works for 300 ms on the first CPU and 100 ms on the last. With an event's name as its argument, it counts
 * that through the API too, and prints the count and the signals of each part. */
#include "host.h"
#include <sched.h>
#include <selfprof.h>

static struct selfprof_event *event;
static volatile sig_atomic_t signals;

static void on_overflow(int signal)
{
	(void)signal;
	signals++;
}

NAMED static void work_on(int cpu, double ms)
{
	struct selfprof_count count;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	REQUIRE(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
	signals = 0;
	REQUIRE(!event || selfprof_event_reset(event) == 0);
	burn(ms);
	if (event && selfprof_event_read(event, &count) == 0)
		printf("%llu %llu %d\n", (unsigned long long)count.value, (unsigned long long)count.scaled,
		       signals);
}

NAMED static void on_first(void)
{
	work_on(0, 300);
}

NAMED static void on_last(void)
{
	work_on((int)sysconf(_SC_NPROCESSORS_ONLN) - 1, 100);
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		SELFPROF_OPTS(selfprof_event_opts, opts, .period = 2000003, .signal = SIGUSR1,
		              .flags = SELFPROF_EVENT_RING);
		signal(SIGUSR1, on_overflow);
		struct selfprof_event_list *list = selfprof_event_list_open(argv[1], &opts);

		if (!list || selfprof_event_list_enable(list) < 0)
			return puts(selfprof_event_error()), 1;
		event = selfprof_event_list_at(list, 0);
	}
	on_first();
	on_last();
}
