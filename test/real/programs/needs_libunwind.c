/* Works under a frame that only a DWARF expression describes, and then says which libunwind is mapped. The
 * frame has no way out, and is entered through a pointer, so its code proves nothing. */
#include "host.h"

void by_expression(void);

NAMED void work(void)
{
	char line[1024];

	burn(200);
	FILE *maps = fopen("/proc/self/maps", "r");
	while (maps && fgets(line, sizeof line, maps))
		if (strstr(line, "/libunwind-x86_64.so"))
			fputs(line, stdout);
	exit(0);
}

/* DW_CFA_def_cfa_expression: rbx + 6, plus the constant 10. */
__asm__(".text; .globl by_expression; .type by_expression, @function\n"
        "by_expression: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16; mov %rsp, %rbx;"
        ".cfi_escape 0x0f, 4, 0x73, 6, 0x23, 10; and $-256, %rsp; call work; ud2; .cfi_endproc;"
        ".size by_expression, .-by_expression\n");

int main(void)
{
	void (*volatile enter)(void) = by_expression;

	enter();
}
