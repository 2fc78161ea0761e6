// Time in system calls is charged to the stack that made them.
// expect: main;in_kernel = 400
// expect: main;in_user = 400
// ticks: half of its time is system time
#include "host.h"
static char buffer[1 << 20];
NAMED void in_kernel(int fd)
{
	double end = ms_on(CLOCK_THREAD_CPUTIME_ID) + 20;
	while (ms_on(CLOCK_THREAD_CPUTIME_ID) < end)
		REQUIRE(read(fd, buffer, sizeof buffer) > 0);
}
NAMED void in_user(void)
{
	burn(20);
}
int main(void)
{
	int fd = open("/dev/zero", O_RDONLY);
	for (int i = 0; i < 20; i++) {
		in_kernel(fd);
		in_user();
	}
}
