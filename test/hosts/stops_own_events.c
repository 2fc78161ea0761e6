// The host turns off the perf events that its thread opened, which are none that it knows of.
// expect: work;burn = 300
#include "host.h"
#include <sys/prctl.h>
NAMED void work(void)
{
	burn(300);
}
int main(void)
{
	burn(20);
	printf("%d\n", prctl(PR_TASK_PERF_EVENTS_DISABLE));
	work();
}
