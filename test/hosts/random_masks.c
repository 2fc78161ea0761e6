// Seeded random changes of the signal mask, through old and new calls, read back as they would bare.
// flags: -Wno-deprecated-declarations
// expect: main;work;burn >= 185
#include "host.h"
#include <sys/syscall.h>
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
NAMED void work(void)
{
	burn(0.1);
}
int main(void)
{
	uint64_t seed = 1, digest = 0;
	for (int i = 0; i < 2000; i++) {
		sigset_t set = {0}, old = {0};
		seed = seed * 6364136223846793005 + 1442695040888963407;
		set.__val[0] = (seed ^ seed >> 32) & ~(3ul << 31);
		int how = (int)(seed >> 40) % 3, way = (int)(seed >> 50) % 5;
		if (way == 0)
			sigprocmask(how, &set, &old);
		else if (way == 1)
			pthread_sigmask(how, &set, &old);
		else if (way == 2)
			syscall(SYS_rt_sigprocmask, how, &set, &old, 8);
		else if (way == 3)
			old.__val[0] = (unsigned)sigsetmask((int)set.__val[0]);
		else
			REQUIRE((how ? sighold : sigrelse)(SIGIO) == 0);
		digest = digest * 31 + old.__val[0];
		work();
		if (i == 1000) /* from here on the host has a use for SIGIO */
			signal(SIGIO, SIG_IGN);
	}
	printf("%lx\n", digest);
}
