// CPU time goes to the right function, under its whole stack, without frame pointers.
// expect: _start;.*main;large;burn = 600
// expect: _start;.*main;medium;burn = 300
// expect: _start;.*main;small;burn = 100
#include "host.h"
NAMED void large(void)
{
	burn(60);
}
NAMED void medium(void)
{
	burn(30);
}
NAMED void small(void)
{
	burn(10);
}
int main(void)
{
	for (int i = 0; i < 10; i++) {
		large();
		medium();
		small();
	}
}
