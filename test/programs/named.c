/* Spends its time in a function that is inlined twice over. Tests find lines here by their comments. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef STEP
#define STEP 1
#endif

static inline __attribute__((always_inline)) uint64_t inner(uint64_t x)
{
	return x * x * 6364136223846793005u + STEP; /* in inner */
}

static inline __attribute__((always_inline)) uint64_t middle(uint64_t x)
{
	return inner(x) >> 3 ^ x; /* in middle */
}

static __attribute__((noinline)) uint64_t hidden(uint64_t rounds)
{
	uint64_t x = rounds;

	while (rounds--)
		x = middle(x); /* in hidden */
	return x;
}

__attribute__((noinline)) uint64_t exported(uint64_t rounds)
{
	return hidden(rounds) + 1; /* in exported */
}

int main(int argc, char **argv)
{
	return puts(exported(argc > 1 ? strtoull(argv[1], NULL, 10) : 50000000) ? "done" : "zero") < 0;
}
