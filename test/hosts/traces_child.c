// A tracer sees its child stop with SIGTRAP once, for the exec.
// expect: main;burn >= 50
#include "host.h"
#include <sys/ptrace.h>
int main(void)
{
	int status, traps = 0;
	burn(60);
	pid_t child = fork();
	if (!child) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
			burn(20);
		_exit(execl("/bin/true", "true", NULL));
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		traps += WSTOPSIG(status) == SIGTRAP;
		ptrace(PTRACE_CONT, child, NULL, (long)(WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status)));
	}
	printf("%d traps, then %#x\n", traps, status);
}
