// The host has its own 8 KiB signal stack, as Rust programs do, and catches its stack overflow on it.
// flags: -Wl,-z,now
// expect: main;work;burn = 300
#include "host.h"
#include <sys/mman.h>
static void on_overflow(int sig)
{
	_exit(write(1, "caught\n", 7) + sig);
}
NAMED void work(void)
{
	burn(300);
}
NAMED int endless(int n)
{
	volatile char pad[256];
	pad[0] = n;
	return n < 0 ? 0 : endless(n + 1) + pad[0];
}
int main(void)
{
	stack_t before, mine = {.ss_size = 8192};
	mine.ss_sp = (char *)mmap(NULL, 20 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 18 * 4096;
	mprotect(mine.ss_sp, 8192, PROT_READ | PROT_WRITE);
	REQUIRE(sigaltstack(&mine, &before) == 0 && before.ss_flags == SS_DISABLE);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_overflow, .sa_flags = SA_ONSTACK}, NULL);
	work();
	endless(0);
}
