// The host brings its own getenv and malloc, as shells and allocators do; neither may be called early or re-entered.
// flags: -rdynamic -fno-builtin
// expect: worker;.*malloc;burn = 300
#include "host.h"
static int ready;
static __thread int inside;
static char heap[64 << 20] __attribute__((aligned(16)));
static size_t used;
char *getenv(const char *name)
{
	return ready && !*name ? "" : NULL;
}
NAMED void *malloc(size_t n)
{
	REQUIRE(!inside++);
	if (n == 1)
		burn(1);
	size_t *block = (size_t *)(heap + __atomic_fetch_add(&used, (n + 31) & ~15ul, __ATOMIC_RELAXED));
	*block = n;
	inside--;
	return block + 2;
}
void *calloc(size_t n, size_t size)
{
	return malloc(n * size);
}
void *realloc(void *old, size_t n)
{
	size_t had = old ? ((size_t *)old)[-2] : 0;
	return old ? memcpy(malloc(n), old, had < n ? had : n) : malloc(n);
}
void free(void *block)
{
	(void)block;
}
NAMED void *worker(void *p)
{
	for (int i = 0; i < 30; i++)
		p = malloc(1);
	return p;
}
int main(void)
{
	ready = 1;
	for (int i = 0; i < 10; i++)
		pthread_join(start(worker, NULL), NULL);
}
