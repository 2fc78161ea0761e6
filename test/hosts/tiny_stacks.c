// A coroutine with 2 KiB of stack above a guard page has no room for a signal frame.
// flags: -Wl,-z,now
// expect: coroutine;burn = 300
#include "host.h"
#include <sys/mman.h>
#include <ucontext.h>
NAMED void coroutine(void)
{
	burn(300);
}
int main(void)
{
	static ucontext_t back, there;
	char *memory = mmap(NULL, 17 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 16 * 4096;
	mprotect(memory, 4096, PROT_READ | PROT_WRITE);
	getcontext(&there);
	there.uc_stack = (stack_t){.ss_sp = memory, .ss_size = 2048};
	there.uc_link = &back;
	makecontext(&there, coroutine, 0);
	swapcontext(&back, &there);
	puts("back");
}
