/* Hand-written x86-64 with no unwind data, in the shapes that real libraries have. A distant caller keeps a
 * frame pointer, so a walk that believed rbp would skip callers and still reach the root. */
#include "host.h"

#define ROUNDS 200000
#define FUNCTION(name, body)                                                                        \
	void name(long rounds, void *other);                                                        \
	__asm__(".text; .globl " #name "; .type " #name ", @function; .p2align 4\n" #name ": " body \
	        "; .size " #name ", .-" #name "\n")
#define SPIN "1: imul %rdx, %rdx; dec %rdi; jnz 1b;"

FUNCTION(leaves_rbp, "push %rbx; push %r12;" SPIN "pop %r12; pop %rbx; ret");
FUNCTION(data_in_rbp, "push %rbp; push %rbx; mov %rsi, %rbp;" SPIN "pop %rbx; pop %rbp; ret");
FUNCTION(sp_in_rbx, "push %rbx; mov %rsp, %rbx; sub $5000, %rsp; and $-4096, %rsp;" SPIN
                    "mov %rbx, %rsp; pop %rbx; ret");
FUNCTION(sp_on_stack,
         "push %rbp; mov %rsp, %rax; and $-64, %rsp; sub $128, %rsp; mov %rax, 96(%rsp); xor %eax, %eax;"
         "xor %ebp, %ebp;" SPIN "mov 96(%rsp), %rsp; pop %rbp; ret");
FUNCTION(helper, SPIN "ret");
FUNCTION(frameless_caller, "call helper; ret");
FUNCTION(sp_in_scratch, "mov %rsp, %r11; and $-64, %rsp; call helper; mov %r11, %rsp; ret");
FUNCTION(tail_calling, "push %rbx;" SPIN "pop %rbx; inc %edi; jmp helper");
FUNCTION(jump_table, "push %rbx; lea 2f(%rip), %rbx;" SPIN "jmp *%rbx; 2: pop %rbx; ret");
/* Its way out that comes first does not return, and a function that does comes right after. */
FUNCTION(may_abort, "sub $24, %rsp;" SPIN "test %rdi, %rdi; jnz 2f; add $24, %rsp; ret; 2: call abort@PLT");
FUNCTION(calls_back, "push %rbx; sub $32, %rsp; call *%rsi; add $32, %rsp; pop %rbx; ret");
/* This one has unwind data, which keeps the frame in a register that calls need not preserve. */
FUNCTION(described_helper, ".cfi_startproc;" SPIN "ret; .cfi_endproc");
FUNCTION(cfa_in_rax, ".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register rax; and $-128, %rsp;"
                     "call described_helper; mov %rax, %rsp; .cfi_def_cfa_register rsp; ret; .cfi_endproc");
/* Only the way in shows this one's frame, */
FUNCTION(never_returns, "push %rbx; sub $48, %rsp;" SPIN "call *%rsi; ud2");
/* and nothing shows this one's, as it is called through a pointer. */
FUNCTION(unprovable, "push %rdi; push %rdi; push %rdi;" SPIN "call *%rsi; ud2");

static void *escape[5];

NAMED void leave(void)
{
	__builtin_longjmp(escape, 1);
}

NAMED void callback(long rounds)
{
	for (volatile long i = 0; i < rounds; i++) {
	}
}

NAMED void inner(int which)
{
	static void (*volatile pointer)(long, void *) = unprovable;
	struct {
		long count;
		void *digits;
	} number = {0, sbrk(0) - 64};

	if (__builtin_setjmp(escape))
		return;
	if (which == 0) {
		leaves_rbp(ROUNDS, NULL);
		data_in_rbp(ROUNDS, &number);
		sp_in_rbx(ROUNDS, NULL);
		sp_on_stack(ROUNDS, NULL);
		frameless_caller(ROUNDS, NULL);
		sp_in_scratch(ROUNDS, NULL);
		tail_calling(ROUNDS, NULL);
		jump_table(ROUNDS, NULL);
		may_abort(ROUNDS, NULL);
		calls_back(ROUNDS, callback);
		cfa_in_rax(ROUNDS, NULL);
		never_returns(ROUNDS, leave);
	}
	pointer(ROUNDS, leave);
}

NAMED void direct(void)
{
	leaves_rbp(ROUNDS, NULL);
}

NAMED void middle(int which)
{
	direct();
	inner(which);
}

NAMED void distant(int size)
{
	volatile char room[size];

	for (room[0] = 0; ms_on(CLOCK_THREAD_CPUTIME_ID) < 500; room[0] ^= 1)
		middle(room[0]);
}

int main(int argc, char **argv)
{
	(void)argv;
	free(malloc(1));
	distant(argc * 40);
}
