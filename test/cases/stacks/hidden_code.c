/* A function that cannot be read while its callee runs, as in programs that unpack their code on demand. */
#include "host.h"

#include <sys/mman.h>

void covered(void);
__asm__(".text; .p2align 12; .globl covered; .type covered, @function\n"
        "covered: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register rbp; call under_cover\n"
        "pop %rbp; .cfi_def_cfa rsp, 8; ret; .cfi_endproc; .size covered, .-covered; .p2align 12\n");

NAMED void under_cover(void)
{
	mprotect(covered, 4096, PROT_NONE);
	burn(100);
	usleep(100000);
	mprotect(covered, 4096, PROT_READ | PROT_EXEC);
}

int main(void)
{
	covered();
}
