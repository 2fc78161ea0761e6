// A sandbox makes sure that it has one thread, as Chromium's does, and so does its child.
// expect: main;burn >= 45
#include "host.h"
#include <sys/stat.h>
static int threads(void)
{
	struct stat tasks;
	int proc = open("/proc", O_RDONLY | O_DIRECTORY);
	REQUIRE(fstatat(proc, "self/task/", &tasks, 0) == 0);
	close(proc);
	return (int)tasks.st_nlink - 2;
}
int main(void)
{
	burn(50);
	printf("%d thread\n", threads());
	fflush(stdout);
	pid_t child = fork();
	if (!child)
		_exit(threads());
	printf("%d in its child\n", WEXITSTATUS(status_of(child)));
}
