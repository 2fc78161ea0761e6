// A forked child that leaves through _exit is profiled, and the parent's time counts once.
// expect: before_fork;burn = 200
// expect: in_child;burn = 300
// expect: in_parent;burn = 200
#include "host.h"
NAMED void before_fork(void)
{
	burn(200);
}
NAMED void in_child(void)
{
	burn(300);
}
NAMED void in_parent(void)
{
	burn(200);
}
int main(void)
{
	before_fork();
	pid_t child = fork();
	if (!child) {
		in_child();
		_exit(7);
	}
	in_parent();
	printf("%d\n", status_of(child));
}
