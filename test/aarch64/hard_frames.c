/* Frames that need more than a cached rule, with and without a signed return address. */
// expect: ^_start;.*main;by_register;callee;burn = 200
// expect: ^_start;.*main;by_expression;callee;burn = 200
// expect: ^_start;.*main;signed_by_expression;callee;burn = 200
#include "host.h"

NAMED void callee(void)
{
	__asm__ volatile("mov x19, xzr" ::
	                         : "x19"); /* so that its caller's value must be found on the stack */
	burn(200);
}

void by_register(void), by_expression(void), signed_by_expression(void);

#define FUNCTION(name, sign, rule, authenticate)                                                          \
	".text; .globl " name "; .type " name ", %function\n" name ": .cfi_startproc;" sign               \
	"stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x19, -16; .cfi_offset x30, -8;"    \
	"mov x19, sp;" rule "; sub sp, sp, 256; bl callee; mov sp, x19; .cfi_def_cfa sp, 16;"             \
	"ldp x19, x30, [sp], 16; .cfi_def_cfa_offset 0; .cfi_restore x19; .cfi_restore x30;" authenticate \
	"ret; .cfi_endproc; .size " name ", .-" name "\n"
/* DW_CFA_def_cfa_expression: x19 + 6, plus the constant 10. */
#define EXPRESSION ".cfi_escape 0x0f, 4, 0x83, 6, 0x23, 10"

__asm__(FUNCTION("by_register", "", ".cfi_def_cfa_register x19", ""));
__asm__(FUNCTION("by_expression", "", EXPRESSION, ""));
__asm__(FUNCTION("signed_by_expression", "paciasp; .cfi_negate_ra_state;", EXPRESSION,
                 "autiasp; .cfi_negate_ra_state;"));

int main(void)
{
	by_register();
	by_expression();
	signed_by_expression();
}
