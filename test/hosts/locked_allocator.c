// A library's allocator is locked across fork, by handlers that its constructor registers.
// library: liblocked.so -DLIBRARY
// flags: -Wl,--no-as-needed -L. -llocked -Wl,-rpath,$ORIGIN
// expect: in_child;burn = 100
#include <stdbool.h>

#include "host.h"
#ifdef LIBRARY
extern void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
extern void libc_free(void *block) __asm__("__libc_free");
static __thread bool forking;

void *calloc(size_t count, size_t size)
{
	REQUIRE(!forking);
	return libc_calloc(count, size);
}
void free(void *block)
{
	REQUIRE(!forking);
	libc_free(block);
}
static void lock(void)
{
	forking = true;
}
static void unlock(void)
{
	forking = false;
}
__attribute__((constructor)) static void prepare(void)
{
	pthread_atfork(lock, unlock, unlock);
}
#else
NAMED static void in_child(void)
{
	burn(100);
}
int main(void)
{
	pid_t child = fork();

	if (child == 0)
		in_child();
	else
		REQUIRE(status_of(child) == 0);
}
#endif
