/* Spends its time on one line of an inlined function, whose text would be markup if a page let it. */
#include <time.h>

static inline __attribute__((always_inline)) void churn(volatile unsigned long *value)
{
	/* clang-format off */
	for (int i = 0; i < 1000000; i++) *value = *value * 3 + 1; /* </script><img src=x> */
	/* clang-format on */
}

int main(void)
{
	volatile unsigned long value = 0;

	while (clock() < CLOCKS_PER_SEC / 4)
		churn(&value);
	return 0;
}
