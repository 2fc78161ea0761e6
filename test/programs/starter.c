/* Prints whether it runs in secure-execution mode, and what selfprof_start says. */
#include <selfprof.h>
#include <stdio.h>
#include <sys/auxv.h>

int main(void)
{
	printf("%lu %d\n", getauxval(AT_SECURE), selfprof_start());
}
