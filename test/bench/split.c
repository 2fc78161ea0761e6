/* split ROUNDS: shares its CPU time among three functions, and prints the time that each really had. */
#include "bench.h"

/* Unlike burn, this makes no system call, so all of its time can be sampled. It seldom reads the clock,
 * since perf does not unwind out of the vDSO without its cache. */
NAMED static void spin(double ms)
{
	for (uint64_t end = now_ns() + (uint64_t)(ms * 1e6); now_ns() < end;)
		for (int i = 0; i < 20000; i++)
			__asm__ volatile("");
}

#define PART(name)                                                    \
	static double name##_ms;                                      \
	NAMED static void name(double ms)                             \
	{                                                             \
		double before = ms_on(CLOCK_THREAD_CPUTIME_ID);       \
		spin(ms);                                             \
		name##_ms += ms_on(CLOCK_THREAD_CPUTIME_ID) - before; \
	}

PART(large_part)
PART(middle_part)
PART(small_part)

/* A round of 10 ms is a multiple of the usual period, which catches a sampler that keeps in step. */
int main(int argc, char **argv)
{
	REQUIRE(argc == 2);
	for (int round = atoi(argv[1]); round > 0; round--) {
		large_part(6.5);
		middle_part(2.75);
		small_part(0.75);
	}
	printf("large_part %f\nmiddle_part %f\nsmall_part %f\n", large_part_ms, middle_part_ms,
	       small_part_ms);
	return 0;
}
