// Children exec with an empty environment, so no handler awaits a late overflow signal.
// env: SELFPROF_FREQ=10000
// expect: main;burn >= 40
// fine: each child works for 200 us
#include "host.h"
int main(void)
{
	char *args[] = {"true", NULL}, *none[] = {NULL};
	int harmed = 0;
	for (int i = 0; i < 500; i++) {
		pid_t child = fork();
		if (!child) {
			burn(0.2);
			execve("/bin/true", args, none);
			_exit(1);
		}
		harmed += status_of(child) != 0;
	}
	printf("%d harmed\n", harmed);
}
