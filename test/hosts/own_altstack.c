// A handler runs on the host's small alternate stack, uses half of it, is sampled there, and jumps out.
// flags: -Wl,-z,now -D_FORTIFY_SOURCE=2
// expect: main;interrupted;.*on_signal;burn = 300
#include "host.h"
#include <setjmp.h>
#include <sys/auxv.h>
static stack_t mine;
static sigjmp_buf back;
static volatile int on_mine, flags, jump;
NAMED void on_signal(int sig, siginfo_t *info, void *context)
{
	volatile char pad[2048];
	stack_t now;
	pad[0] = (char)(sig == info->si_signo && context);
	sigaltstack(NULL, &now);
	on_mine = pad[0] && (uintptr_t)pad - (uintptr_t)mine.ss_sp < mine.ss_size;
	flags = now.ss_flags;
	burn(50);
	if (jump)
		siglongjmp(back, 1);
}
NAMED double interrupted(double x)
{
	raise(SIGUSR1);
	return x * 1.5;
}
int main(void)
{
	size_t size = (getauxval(AT_MINSIGSTKSZ) ? getauxval(AT_MINSIGSTKSZ) : 5120) + 4096;
	char memory[4096 + size]; /* above the frame that is jumped to, which fortified longjmp distrusts */
	memset(memory, 'c', sizeof memory);
	mine = (stack_t){.ss_sp = memory + 4096, .ss_size = size};
	REQUIRE(sigaltstack(&mine, NULL) == 0);
	sigaction(SIGUSR1,
	          &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_ONSTACK | SA_SIGINFO}, NULL);
	for (volatile int i = 0; i < 6; i++) {
		jump = i % 2;
		if (!sigsetjmp(back, 1))
			printf("%.1f ", interrupted(i));
		printf("%d %d\n", on_mine, flags);
	}
	REQUIRE(!memchr(memory, 0, 4096));
}
