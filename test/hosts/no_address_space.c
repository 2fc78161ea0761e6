// The host uses up its address space, then starts a thread on a stack of its own and works on.
// env: SELFPROF_FREQ=10000
// expect: main;work;burn >= 190
#include "host.h"
#include <sys/mman.h>
static char stack[1 << 18] __attribute__((aligned(4096)));
NAMED void *work(void *p)
{
	burn(200);
	return p;
}
int main(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	work(NULL);
	puts("started");
	setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20});
	for (size_t size = 1 << 20; size >= 4096; size /= 2)
		while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
		}
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, sizeof stack);
	REQUIRE(pthread_create(&thread, &attributes, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
	work(NULL);
}
