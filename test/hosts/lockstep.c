// Work that repeats every millisecond does not fool a profiler asked for 1000 Hz.
// env: SELFPROF_FREQ=1000
// expect: main;first_half = 400..600
// expect: main;second_half = 400..600
// expect: main;(first|second)_half = 1000
// fine: it keeps step with the tick
#include "host.h"
static inline int phase(void)
{
	return (long)(ms_on(CLOCK_MONOTONIC) * 2) & 1;
}
NAMED void first_half(void)
{
	while (phase() == 0) {
	}
}
NAMED void second_half(void)
{
	while (phase() == 1) {
	}
}
int main(void)
{
	while (ms_on(CLOCK_THREAD_CPUTIME_ID) < 1000) {
		first_half();
		second_half();
	}
}
