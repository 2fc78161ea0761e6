/* Code with a frame record but no unwind data, as a JIT makes it. On aarch64 a record may lie anywhere in
 * its frame, so it does not say where the caller's stack pointer is. */
// flags: -fno-omit-frame-pointer
// expect: ^_start;.*main;outer;record_on_top;callee;burn = 200
// expect: ^_start;.*main;outer;record_below;callee;burn = 200
#include "host.h"

NAMED void callee(void)
{
	burn(200);
}

void record_on_top(void), record_below(void);

#define FUNCTION(name, body)                                                                                 \
	".text; .globl " name "; .type " name ", %function\n" name ":" body "; ret; .size " name ", .-" name \
	"\n"

__asm__(FUNCTION("record_on_top", "stp x29, x30, [sp, -16]!; mov x29, sp; sub sp, sp, 80; bl callee;"
                                  "mov sp, x29; ldp x29, x30, [sp], 16"));
__asm__(FUNCTION("record_below", "stp x29, x30, [sp, -96]!; mov x29, sp; bl callee; ldp x29, x30, [sp], 96"));

NAMED void outer(void)
{
	record_on_top();
	record_below();
}

int main(void)
{
	outer();
}
