/* user_and_system MS PERCENT: works for that much CPU time, and that share of it in system calls, in
 * stretches of under a millisecond. Then prints the milliseconds that its own clock gave to each half. */
#include "host.h"

static char buffer[256 << 10];
static uint64_t dice = 1;

static unsigned roll(unsigned sides)
{
	dice = dice * 6364136223846793005 + 1442695040888963407;
	return (dice >> 33) % sides;
}

NAMED static void in_user(void)
{
	uint64_t x = 1;

	for (unsigned i = 100000 + roll(400000); i > 0; i--)
		__asm__ volatile("" : "=r"(x) : "0"(x * 3 + 1));
}

NAMED static void in_kernel(int zeros)
{
	for (unsigned i = 10 + roll(40); i > 0; i--)
		REQUIRE(read(zeros, buffer, sizeof buffer) > 0);
}

int main(int argc, char **argv)
{
	REQUIRE(argc == 3);
	double length = strtod(argv[1], NULL), share = strtod(argv[2], NULL) / 100, spent[2] = {0, 0};
	double then = ms_on(CLOCK_THREAD_CPUTIME_ID);
	int zeros = open("/dev/zero", O_RDONLY);

	while (spent[0] + spent[1] < length) {
		int kernel = spent[1] < share * (spent[0] + spent[1]);

		if (kernel)
			in_kernel(zeros);
		else
			in_user();
		double now = ms_on(CLOCK_THREAD_CPUTIME_ID);
		spent[kernel] += now - then;
		then = now;
	}
	printf("%.1f %.1f\n", spent[0], spent[1]);
}
