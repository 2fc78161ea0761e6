// The host closes every descriptor and opens its own files: they stay intact, sampling goes on.
// expect: after_close;burn = 300
#include "host.h"
#include <sys/stat.h>
NAMED void after_close(void)
{
	burn(150);
}
int main(void)
{
	struct stat st;
	REQUIRE(open("/dev/null", O_RDONLY) == 3);
	closefrom(3);
	after_close();
	for (int fd = 3; fd < 20000; fd++)
		close(fd);
	for (int fd = 3; fd < 900; fd++)
		REQUIRE(open("mine", O_RDWR | O_CREAT, 0600) == fd);
	after_close();
	REQUIRE(stat("mine", &st) == 0 && st.st_size == 0);
}
