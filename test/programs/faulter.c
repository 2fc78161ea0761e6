/* Touches fresh pages in one function and computes in another. Prints how many faults the kernel counted. */
#include "host.h"
#include <sys/mman.h>

NAMED long touch(size_t pages)
{
	size_t page = sysconf(_SC_PAGESIZE);
	volatile char *memory =
		mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rusage before, after;

	madvise((void *)memory, pages * page, MADV_NOHUGEPAGE);
	getrusage(RUSAGE_THREAD, &before);
	for (size_t i = 0; i < pages; i++)
		memory[i * page] = 1;
	getrusage(RUSAGE_THREAD, &after);
	return after.ru_minflt - before.ru_minflt;
}

NAMED void compute(void)
{
	burn(200);
}

int main(void)
{
	printf("%ld\n", touch(20000));
	compute();
}
