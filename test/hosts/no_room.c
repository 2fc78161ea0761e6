// launcher: no file may grow past one page, the least that a dump needs; the host runs to its end.
// env: SELFPROF_FREQ=10000
// expect: main;wander >= 1
#include "host.h"
NAMED int wander(unsigned path)
{
	if (path > 1)
		return wander(path / 2) + (path & 1 ? wander(1) : 0);
	burn(0.02);
	return 1;
}
int main(int argc, char **argv)
{
	if (argc > 1) {
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){getpagesize(), getpagesize()});
		return execvp(argv[1], argv + 1);
	}
	for (unsigned i = 1; i < 3000; i++)
		wander(i * 2654435761u >> 16);
	puts("finished");
}
