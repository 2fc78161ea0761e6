/* What the benchmark's hosts share. Each prints its figures as lines of "name value". */
#ifndef BENCH_H
#define BENCH_H

#include <sched.h>

#ifdef __clang__
#define noipa noinline /* which it lacks */
#endif
#include "host.h"

static inline uint64_t now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ull + time.tv_nsec;
}

/* To the last CPU allowed: the first tends to take the device interrupts. */
static inline void pin(void)
{
	cpu_set_t set;
	int cpu = CPU_SETSIZE - 1;

	REQUIRE(sched_getaffinity(0, sizeof set, &set) == 0);
	while (!CPU_ISSET(cpu, &set))
		cpu--;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	REQUIRE(sched_setaffinity(0, sizeof set, &set) == 0);
}

static inline int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline double median(double *values, size_t count)
{
	qsort(values, count, sizeof *values, by_value);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

#endif
