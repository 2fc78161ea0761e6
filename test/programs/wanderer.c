/* Works for as many milliseconds as it is told, on stacks that seldom repeat, so that its dump grows fast. */
#include "host.h"

NAMED int left(uint32_t path);
NAMED int right(uint32_t path);

static inline int descend(uint32_t path)
{
	if (path > 1)
		return path & 1 ? left(path / 2) : right(path / 2);
	burn(0.02);
	return 0;
}

NAMED int left(uint32_t path)
{
	return descend(path) + 1;
}

NAMED int right(uint32_t path)
{
	return descend(path) + 2;
}

int main(int argc, char **argv)
{
	double end = argc > 1 ? strtod(argv[1], NULL) : 0;

	for (uint32_t i = 1; ms_on(CLOCK_THREAD_CPUTIME_ID) < end; i++)
		descend(i * 2654435761u);
	puts("finished");
}
