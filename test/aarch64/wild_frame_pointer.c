/* Code with no unwind data, whose x29 leads to memory that cannot be read. */
// expect: ^[^[].*;run;astray = 200
#include "host.h"

#include <sys/mman.h>

void astray(void *frame, long steps);

__asm__(".text; .globl astray; .type astray, %function\n"
        "astray: mov x9, x29; mov x29, x0; 1: subs x1, x1, 1; b.ne 1b; mov x29, x9; ret; .size astray, .-astray\n");

static void *run(void *forbidden)
{
	while (ms_on(CLOCK_THREAD_CPUTIME_ID) < 200)
		astray(forbidden, 500000);
	return NULL;
}

int main(void)
{
	const size_t size = 1 << 20;
	char *stack = mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_attr_t attributes;
	pthread_t thread;

	REQUIRE(mprotect(stack, size, PROT_READ | PROT_WRITE) == 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, size);
	REQUIRE(pthread_create(&thread, &attributes, run, stack + size + 4096) == 0);
	pthread_join(thread, NULL);
}
