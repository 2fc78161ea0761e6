/* Does a fixed amount of work, not a fixed time of it: ROUNDS million steps in `varying`, 50 in `steady`.
 * With a second argument, it then says so and waits for its input to end. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static inline __attribute__((always_inline)) void work(long millions)
{
	uint64_t x = 1;

	for (long i = 0; i < millions * 1000000; i++)
		__asm__ volatile("" : "=r"(x) : "0"(x * x + 1));
}

static __attribute__((noinline)) void steady(void)
{
	work(50);
}

static __attribute__((noinline)) void varying(long millions)
{
	work(millions);
}

int main(int argc, char **argv)
{
	steady();
	varying(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
	if (argc > 2) {
		puts("done");
		fflush(stdout);
		getchar();
	}
	return 0;
}
