// Frames that need more than a cached rule: a DWARF expression, a frame kept in rbx, and lazy binding.
// only: x86_64
// flags: -Wl,-z,lazy
// expect: main;by_expression;callee;burn = 200
// expect: main;by_register;callee;burn = 200
#include "host.h"
NAMED void callee(void)
{
	__asm__ volatile("xor %%ebx, %%ebx" ::
	                         : "rbx"); /* so that its caller's value must be found on the stack */
	burn(200);
}
void by_expression(void), by_register(void);
#define FUNCTION(name, rule)                                                                                \
	".text; .globl " name "; .type " name ", @function\n" name                                          \
	": .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16;"                                              \
	".cfi_offset rbx, -16; mov %rsp, %rbx; " rule "; and $-256, %rsp; call callee; mov %rbx, %rsp;"     \
	".cfi_def_cfa rsp, 16; pop %rbx; .cfi_def_cfa_offset 8; ret; .cfi_endproc; .size " name ", .-" name \
	"\n"
/* DW_CFA_def_cfa_expression: rbx + 6, plus the constant 10. */
__asm__(FUNCTION("by_expression", ".cfi_escape 0x0f, 4, 0x73, 6, 0x23, 10")
                FUNCTION("by_register", ".cfi_def_cfa_register rbx"));
int main(void)
{
	by_expression();
	by_register();
	REQUIRE(open("/dev/null", O_RDONLY) == 3); /* libunwind has left no pipe */
}
