/* Uses the event API in the common ground of strict C and C++. */
#include <selfprof.h>

int main(void)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .period = 1000000, .owner = SELFPROF_OWNER_PROCESS);
	struct selfprof_event *event = selfprof_event_open("task-clock", &opts);
	int wrong = !event || selfprof_event_period(event) != 1000000 || selfprof_event_ring(event);

	selfprof_event_close(event);
	return wrong;
}
