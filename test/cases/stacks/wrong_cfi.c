/* Hand-written x86-64 whose unwind data leaves out a push, and so takes what was pushed for the caller. */
#include "host.h"

#define ROUNDS 200000
#define FUNCTION(name, body)                                                              \
	void name(long rounds, void *pushed);                                             \
	__asm__(".text; .globl " #name "; .type " #name ", @function; .p2align 4\n" #name \
	        ": .cfi_startproc;" body "; .cfi_endproc; .size " #name ", .-" #name "\n")
#define SPIN "1: imul %rdx, %rdx; dec %rdi; jnz 1b;"
#define PUSHER(name) FUNCTION(name, "push %rsi;" SPIN "pop %rax; ret")

PUSHER(pushes_zero);
PUSHER(pushes_number);
PUSHER(pushes_heap);
PUSHER(pushes_global);
PUSHER(pushes_stack);
PUSHER(pushes_function);
FUNCTION(calls_back, "push $0; call *%rsi; pop %rax; ret");
FUNCTION(cfa_in_rbx,
         "push %rbx; push $0; mov %rsp, %rbx; .cfi_def_cfa rbx, 8;" SPIN "pop %rax; pop %rbx; ret");

/* Aligned, so that no other function ends where it starts. */
NAMED __attribute__((aligned(256))) void callback(long rounds)
{
	for (volatile long i = 0; i < rounds; i++) {
	}
}

NAMED void inner(void *heap)
{
	static long global[8];
	long local[8] = {0};

	pushes_zero(ROUNDS, NULL);
	pushes_number(ROUNDS, (void *)77);
	pushes_heap(ROUNDS, heap);
	pushes_global(ROUNDS, global + 4);
	pushes_stack(ROUNDS, local + 4);
	pushes_function(ROUNDS, callback);
	calls_back(ROUNDS, callback);
	cfa_in_rbx(ROUNDS, NULL);
}

int main(void)
{
	void *heap = calloc(1, 64);

	while (ms_on(CLOCK_THREAD_CPUTIME_ID) < 300)
		inner(heap);
	free(heap);
}
