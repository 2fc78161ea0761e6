// Stacks pass through the loader's lazy binder, which here runs at every call.
// env: LD_BIND_NOT=1
// expect: main;bind_often = 300
#include "host.h"
NAMED void bind_often(void)
{
	for (double until = ms_on(CLOCK_THREAD_CPUTIME_ID) + 300; ms_on(CLOCK_THREAD_CPUTIME_ID) < until;)
		for (int i = 0; i < 100; i++)
			REQUIRE(!getenv("NO_SUCH_VARIABLE"));
}
int main(void)
{
	bind_often();
}
