// CPU time goes to the right function, under its whole stack, without frame pointers.
// expect: _start;.*main;large;burn = 600
// expect: _start;.*main;medium;burn = 300
// expect: _start;.*main;small;burn = 100
#include "host.h"
NAMED void large(int scale)
{
	burn(6 * scale);
}
NAMED void medium(int scale)
{
	burn(3 * scale);
}
NAMED void small(int scale)
{
	burn(scale);
}
int main(void)
{
	/* Rounds of one length would keep step with the kernel's tick. */
	for (int scale = 1; scale < 20; scale += 2) {
		large(scale);
		medium(scale);
		small(scale);
	}
}
