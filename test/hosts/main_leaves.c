// main ends through pthread_exit: the process ends with its last thread.
// expect: last;burn = 300
#include "host.h"
NAMED void *last(void *p)
{
	burn(300);
	puts("done");
	return p;
}
int main(void)
{
	start(last, NULL);
	pthread_exit(NULL);
}
