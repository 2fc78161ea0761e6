// Generated code has no unwind data and holds garbage in its frame pointer: the time is kept.
// only: x86_64
// expect: . = 400
#include "host.h"
#include <sys/mman.h>
int main(void)
{
	/* push rbp; mov rbp,rsi; push rsi; 1: dec rdi; jnz 1b; pop rsi; pop rbp; ret */
	static const unsigned char code[] = {0x55, 0x48, 0x89, 0xf5, 0x56, 0x48, 0xff,
	                                     0xcf, 0x75, 0xfb, 0x5e, 0x5d, 0xc3};
	char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof code);
	mprotect(page + 4096, 4096, PROT_NONE);
	uintptr_t junk[] = {
		0, 8, -8ul, (uintptr_t)page + 4092, (uintptr_t)page + 4096, (uintptr_t)&page + (1ul << 30)};
	for (int i = 0; ms_on(CLOCK_THREAD_CPUTIME_ID) < 400; i++)
		((void (*)(long, uintptr_t))page)(1000000, junk[i % 6]);
}
