// Samples land inside dlopen, dlclose, dl_iterate_phdr and malloc while the host forks.
// library: libplug.so -DLIBRARY
// env: SELFPROF_FREQ=10000
// repeat: 3
// expect: load_loop >= 50
#include "host.h"
#ifdef LIBRARY
__thread char scratch[4096];
void touch(void)
{
	scratch[0]++;
}
#else
#include <dlfcn.h>
#include <link.h>
static volatile int done;
static int visit(struct dl_phdr_info *i, size_t n, void *p)
{
	return !i && n && p;
}
NAMED void *load_loop(void *p)
{
	while (!done) {
		void *lib = dlopen("./libplug.so", RTLD_NOW);
		REQUIRE(lib);
		((void (*)(void))dlsym(lib, "touch"))();
		dlclose(lib);
	}
	return p;
}
NAMED void *walk_loop(void *p)
{
	for (size_t n = 1; !done; n = n * 7 % 9001) {
		void *volatile block = malloc(n);
		dl_iterate_phdr(visit, NULL);
		free(block);
	}
	return p;
}
int main(void)
{
	pthread_t t[] = {start(load_loop, NULL), start(walk_loop, NULL), start(load_loop, NULL),
	                 start(walk_loop, NULL)};
	for (int i = 0; i < 30; i++) {
		pid_t child = fork();
		if (!child) {
			burn(8);
			_exit(0);
		}
		REQUIRE(status_of(child) == 0);
	}
	done = 1;
	for (int i = 0; i < 4; i++)
		pthread_join(t[i], NULL);
}
#endif
