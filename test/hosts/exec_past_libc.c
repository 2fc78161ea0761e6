// Children exec by a system call of their own, as Go does, with their event still open: none dies of it.
// only: x86_64
// env: SELFPROF_FREQ=20000
// expect: ^_start;.*main;(fork|status_of) >= 10
#include "host.h"
#include <sys/syscall.h>
int main(void)
{
	char *arguments[] = {"true", NULL}, *environment[] = {NULL};
	for (int i = 0; i < 500; i++) {
		pid_t child = fork();
		long result = SYS_execve;
		if (child == 0)
			__asm__ volatile("syscall"
			                 : "+a"(result)
			                 : "D"("/bin/true"), "S"(arguments), "d"(environment)
			                 : "memory", "rcx", "r11");
		REQUIRE(child > 0 && status_of(child) == 0);
	}
}
