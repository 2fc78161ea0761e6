/* A host that exits at once, with FUNCTIONS functions of 1 KiB, each with a symbol and an unwind entry. */
#ifndef FUNCTIONS
#define FUNCTIONS 1
#endif
#define QUOTED(x) #x
#define TEXT(x) QUOTED(x)

/* clang-format off */
__asm__(".pushsection .text\n"
	".macro filler\n"
	".type filler_\\@, %function\n"
	"filler_\\@: .cfi_startproc\n"
	".skip 1024\n"
	".cfi_endproc\n"
	".size filler_\\@, 1024\n"
	".endm\n"
	".rept " TEXT(FUNCTIONS) "\n"
	"filler\n"
	".endr\n"
	".popsection");
/* clang-format on */

int main(void)
{
	return 0;
}
