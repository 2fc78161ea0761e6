// The host single-steps itself through calls in which the library blocks signals.
// expect: main;burn = 50
// only: x86_64
#include "host.h"
static volatile long steps;
static void on_step(int sig)
{
	steps += sig;
}
static void step_through(int call)
{
	static char stack[1 << 16];
	static void *volatile block;
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | 0x100);
	if (call == 0)
		sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL);
	if (call == 1)
		signal(SIGIO, SIG_IGN);
	if (call == 2)
		block = malloc(1 << 24);
	if (call == 3)
		execl("/bin/true", "true", NULL);
	exit(!steps || (call == 2 && !block));
}
int main(void)
{
	burn(50);
	signal(SIGTRAP, on_step);
	for (int call = 0; call < 4; call++) {
		fflush(stdout);
		pid_t child = fork();
		if (!child)
			step_through(call);
		printf("%d\n", status_of(child));
	}
}
