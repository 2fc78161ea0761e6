/* Two functions of its own, whose time is nearly all in libc and libm. */
#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { COUNT = 20000 };

static double values[COUNT];

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

__attribute__((noinline)) static void fill_waves(void)
{
	for (int round = 0; round < 4; round++)
		for (int i = 0; i < COUNT; i++)
			values[i] = sin(values[i] * 1e6 + i);
}

__attribute__((noinline)) static void order_prices(void)
{
	qsort(values, COUNT, sizeof *values, by_value);
}

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 2) {
		fill_waves();
		order_prices();
	}
}
