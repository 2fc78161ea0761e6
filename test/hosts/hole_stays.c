// A range that the host has unmapped stays free while the handler maps what it needs later: the next dump,
// an index of .debug_frame, and libunwind with its memory.
// flags: -fno-asynchronous-unwind-tables -fno-unwind-tables
// env: SELFPROF_ROTATE=0.1s
// expect: main;(by_expression;)?work;burn = 300
#include "host.h"
#include <sys/mman.h>
#define HOLE (64 << 20)
NAMED void work(void)
{
	burn(300);
}
#ifdef __x86_64__
/* Its frame is at rsp + 6 + 10, which only libunwind works out. */
void by_expression(void);
__asm__(".text; .type by_expression, @function\n"
        "by_expression: .cfi_startproc; push %rax; .cfi_escape 0x0f, 4, 0x77, 6, 0x23, 10; call work;"
        "pop %rax; .cfi_def_cfa rsp, 8; ret; .cfi_endproc; .size by_expression, .-by_expression");
#else
#define by_expression work
#endif
static char *reserve(void *at, size_t size)
{
	char *memory = mmap(at, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	REQUIRE(memory != MAP_FAILED);
	return memory;
}
int main(void)
{
	char *hole = reserve(NULL, HOLE);
	int plugs = 4096;
	/* With the gaps above it filled, the hole is the kernel's first choice. */
	while (reserve(NULL, getpagesize()) > hole && --plugs)
		continue;
	REQUIRE(munmap(hole, HOLE) == 0);
	by_expression();
	puts(reserve(hole, HOLE) == hole ? "free" : "taken");
}
