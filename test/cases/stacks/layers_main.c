/* Works under the frames of layers.c. */
#include "host.h"

void outer(void (*work)(void));

NAMED void work(void)
{
	burn(150);
	exit(0);
}

int main(void)
{
	outer(work);
}
