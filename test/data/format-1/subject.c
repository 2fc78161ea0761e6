/* The program behind the dumps here. Its argument says what to do besides computing on two threads. */
#include "host.h"
#include <selfprof/profile.h>
#include <sys/mman.h>

NAMED static void parse(void)
{
	burn(8);
}

NAMED static void *render(void *unused)
{
	burn(12);
	return unused;
}

NAMED static void touch(size_t size)
{
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(pages != MAP_FAILED);
	memset(pages, 1, size);
}

NAMED static void nap(int milliseconds)
{
	usleep(milliseconds * 1000);
}

int main(int argc, char **argv)
{
	const char *job = argc > 1 ? argv[1] : "";
	pthread_t renderer = start(render, NULL);

	for (int i = 0; i < (strcmp(job, "long") == 0 ? 6 : 2); i++) {
		if (strcmp(job, "labels") == 0) {
			selfprof_label_set("request", i ? "checkout" : "search");
			selfprof_mark(i ? "second" : "first");
		}
		parse();
		touch(1 << 20);
		nap(45);
	}
	pthread_join(renderer, NULL);
	if (strcmp(job, "killed") == 0)
		raise(SIGKILL);
	return 0;
}
