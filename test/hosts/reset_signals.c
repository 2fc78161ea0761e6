// A daemon resets every signal to its default action, where SIGIO ends the process.
// expect: work;burn = 300
#include "host.h"
NAMED void work(void)
{
	burn(300);
}
int main(void)
{
	for (int sig = 1; sig < NSIG; sig++)
		signal(sig, SIG_DFL);
	work();
}
