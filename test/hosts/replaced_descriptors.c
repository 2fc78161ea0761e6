// The host puts its own file over every descriptor, through libc and past it, while threads start: the file stays empty.
// env: SELFPROF_FREQ=10000
// flags: -I$ROOT
// expect: after_libc;burn = 300
// expect: after_kernel;burn = 300
#include "common/base/sys.h"
#include "host.h"
#include <sys/stat.h>
static volatile int done;
NAMED void after_libc(void)
{
	burn(300);
}
NAMED void after_kernel(void)
{
	burn(300);
}
static void *nothing(void *p)
{
	return p;
}
static void *starter(void *p)
{
	while (!done)
		pthread_join(start(nothing, NULL), NULL);
	return p;
}
int main(void)
{
	struct rlimit limit;
	struct stat status;
	int mine = open("mine", O_RDWR | O_CREAT | O_TRUNC, 0600);
	getrlimit(RLIMIT_NOFILE, &limit);
	int end = limit.rlim_cur < 4200 ? (int)limit.rlim_cur : 4200;
	pthread_t thread = start(starter, NULL);
	for (int i = 0; i < 3000; i++) {
		REQUIRE(dup2(mine, mine + 1) == mine + 1);
		burn(0.01);
		REQUIRE(fcntl(mine + 1, F_GETFD) == 0 && !(fcntl(mine, F_GETFL) & O_ASYNC) &&
		        close(mine + 1) == 0);
	}
	done = 1;
	pthread_join(thread, NULL);
	for (int fd = mine + 1; fd < end; fd++)
		REQUIRE(dup2(mine, fd) == fd && (fd % 2 || close(fd) == 0));
	after_libc();
	for (int fd = mine + 1; fd < end; fd++)
		REQUIRE(sys(dup3, mine, fd, 0) == fd && (fd > 10 || sys(close, fd) == 0));
	after_kernel();
	for (int fd = 11; fd < end; fd++)
		REQUIRE(close(fd) == 0);
	REQUIRE(fstat(mine, &status) == 0 && status.st_size == 0);
}
