// A page that the host has unmapped stays free, so that it can map it again at that address.
// expect: work;burn >= 100
#include "host.h"
#include <sys/mman.h>
#define PAGES 64
NAMED void *work(void *page)
{
	unsigned char resident;
	REQUIRE(munmap(page, getpagesize()) == 0);
	burn(5);
	void *again = mmap(page, getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
	                   -1, 0);
	return again == page && mincore(page, 1, &resident) == 0 ? NULL : page;
}
int main(void)
{
	void *pages[PAGES], *result;
	int taken = 0;
	for (int i = 0; i < PAGES; i++)
		pages[i] = mmap(NULL, getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < PAGES; i += 2) {
		pthread_join(start(work, pages[i]), &result);
		taken += result != NULL;
	}
	printf("%d taken\n", taken);
}
