// A stack of 900 frames and 900 KiB is recorded whole.
// expect: main;(descend;){900}burn = 400
#include "host.h"
NAMED int descend(int n)
{
	volatile char pad[1000];
	pad[0] = 1;
	if (n > 1)
		descend(n - 1);
	else
		burn(400);
	return pad[0];
}
int main(void)
{
	return descend(900) != 1;
}
