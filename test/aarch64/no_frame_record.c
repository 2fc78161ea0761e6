/* Hand-written code with neither unwind data nor a frame record, under callers that have records. */
// flags: -fno-omit-frame-pointer
// expect: ^_start;.*main;outer;saves_vectors;callee;burn = 200
// expect: ^_start;.*main;outer;realigns;callee;burn = 200
// expect: ^_start;.*main;spinner;leaf = 200
#include "host.h"

NAMED void callee(void)
{
	burn(200);
}

void saves_vectors(void), realigns(void), leaf(long steps);

#define FUNCTION(name, body)                                                                                 \
	".text; .globl " name "; .type " name ", %function\n" name ":" body "; ret; .size " name ", .-" name \
	"\n"

__asm__(FUNCTION("saves_vectors",
                 "str x30, [sp, -16]!; stp d8, d9, [sp, -48]!; mov x12, 8192; sub sp, sp, x12;"
                 "bl callee; mov x12, 8192; add sp, sp, x12; ldp d8, d9, [sp], 48; ldr x30, [sp], 16"));
__asm__(FUNCTION("realigns", "stp x19, x30, [sp, -16]!; mov x19, sp; and sp, x19, -256; bl callee;"
                             "mov sp, x19; ldp x19, x30, [sp], 16"));
__asm__(FUNCTION("leaf", "sub sp, sp, 32; 1: subs x0, x0, 1; b.ne 1b; add sp, sp, 32"));

NAMED void outer(void)
{
	saves_vectors();
	realigns();
}

NAMED void spinner(void)
{
	for (double end = ms_on(CLOCK_THREAD_CPUTIME_ID) + 200; ms_on(CLOCK_THREAD_CPUTIME_ID) < end;)
		leaf(500000);
}

int main(void)
{
	outer();
	spinner();
}
