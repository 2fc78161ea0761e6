// A program that has used up its mappings goes on working, forks, and exits.
// expect: main;burn >= 40
#include "host.h"
#include <sys/mman.h>
#define MOST_MAPPINGS 2000000
int main(void)
{
	long page = sysconf(_SC_PAGESIZE), made = 0;
	char *space = mmap(NULL, MOST_MAPPINGS * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
	                   -1, 0);
	burn(50);
	puts("started");
	fflush(stdout);
	REQUIRE(space != MAP_FAILED);
	while (made < MOST_MAPPINGS && mprotect(space + made * page, page, PROT_READ) == 0)
		made += 2;
	burn(200);
	pid_t child = fork();
	if (!child) {
		burn(50);
		exit(0);
	}
	printf("%d\n", status_of(child));
}
