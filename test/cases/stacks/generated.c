/* JITs for x86-64, of the kind that the argument names. */
#include "host.h"

#include <sys/mman.h>

#define PAGE 4096

NAMED void helper(void)
{
	burn(4);
}

NAMED void enter(void (*code)(void (*)(void)), void (*callee)(void))
{
	code(callee);
}

/* No frame pointer, and functions with different frames at one address. */
static inline __attribute__((always_inline)) void replace(uint8_t *page)
{
	for (int i = 0; i < 50; i++) {
		uint8_t size = 8 + 16 * (i % 5);
		/* sub $size, %rsp; call *%rdi; add $size, %rsp; ret */
		const uint8_t code[] = {0x48, 0x83, 0xec, size, 0xff, 0xd7, 0x48, 0x83, 0xc4, size, 0xc3};

		memcpy(page, code, sizeof code);
		enter((void *)page, helper);
	}
}

/* Compiled code calls an interpreter, which moves the return address down to make room, as Java's does. */
__asm__(".section .rodata; stretching:\n"
        "sub $24, %rsp; call 1f; add $24, %rsp; ret\n"
        "1: pop %rax; mov %rsp, %rdx; push $0; push $0; push $0; push $0; push %rax\n"
        "push %rbp; mov %rsp, %rbp; push %rdx; push $0; call *%rdi; lea 2f(%rip), %rcx; jmp *%rcx; ud2\n"
        "2: mov -8(%rbp), %rdx; leave; pop %rax; mov %rdx, %rsp; jmp *%rax\n"
        ".fill 128; .text\n");
extern const uint8_t stretching[128];

static uint8_t *mapped;

NAMED void frees_its_caller(void)
{
	munmap(mapped, PAGE);
	burn(100);
	exit(0);
}

int main(int argc, char **argv)
{
	static uint8_t in_program[PAGE] __attribute__((aligned(PAGE)));
	const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
	const char *kind = argv[argc - 1];

	mapped = mmap(NULL, PAGE, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (strcmp(kind, "stretched") == 0) {
		memcpy(mapped, stretching, sizeof stretching);
		for (int i = 0; i < 50; i++)
			enter((void *)mapped, helper);
	} else if (strcmp(kind, "freed") == 0) {
		/* push %rbp; mov %rsp, %rbp; call *%rdi */
		memcpy(mapped, (const uint8_t[]){0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7}, 6);
		enter((void *)mapped, frees_its_caller);
	} else {
		mprotect(in_program, PAGE, all);
		replace(strcmp(kind, "static") == 0 ? in_program : mapped);
	}
}
