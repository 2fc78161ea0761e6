/* Uses SIGIO, so that samples move to the spare signal, and then gives a debugger something to stop at. */
#include "host.h"

static void on_io(int sig)
{
	(void)sig;
}

NAMED int twice(int number)
{
	return 2 * number;
}

int main(void)
{
	signal(SIGIO, on_io);
	burn(100);
	int result = twice(21);
	burn(100);
	printf("result %d\n", result);
}
