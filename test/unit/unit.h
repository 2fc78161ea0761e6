/* What every cmocka test needs. A test program runs the one case named as its argument, or all. */
#ifndef SELFPROF_TEST_UNIT_H
#define SELFPROF_TEST_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#define SKIP(reason)                          \
	do {                                  \
		printf("skip: %s\n", reason); \
		skip();                       \
	} while (0)

#define UNIT_MAIN(...)                                            \
	int main(int argc, char **argv)                           \
	{                                                         \
		const struct CMUnitTest tests[] = {__VA_ARGS__};  \
		if (argc > 1)                                     \
			cmocka_set_test_filter(argv[1]);          \
		return cmocka_run_group_tests(tests, NULL, NULL); \
	}

/* A seeded generator for property tests (splitmix64). */
static inline uint64_t unit_random(uint64_t *seed)
{
	uint64_t x = *seed += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

#endif
