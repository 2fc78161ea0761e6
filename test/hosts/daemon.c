// A daemon changes directory and, where it is root, gives that up; the profile is whole.
// expect: as_started;burn = 200
// expect: as_daemon;burn = 300
#include "host.h"
NAMED void as_started(void)
{
	burn(200);
}
NAMED void *as_daemon(void *p)
{
	burn(300);
	return p;
}
int main(void)
{
	as_started();
	REQUIRE(chdir("/") == 0);
	REQUIRE(geteuid() != 0 || setuid(65534) == 0);
	pthread_join(start(as_daemon, NULL), NULL);
}
