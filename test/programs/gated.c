/* gated parse|read MILLISECONDS [crash|fail|lose a worker]: a benchmark, and the ways that it goes wrong. */
#include "host.h"

NAMED static void parse_all(double milliseconds)
{
	burn(milliseconds);
}

NAMED static void read_all(double milliseconds)
{
	burn(milliseconds);
}

int main(int argc, char **argv)
{
	const char *ending = argc > 3 ? argv[3] : "";
	pid_t worker = strcmp(ending, "lose a worker") == 0 ? fork() : -1;

	REQUIRE(argc > 2);
	if (worker > 0) {
		waitpid(worker, NULL, 0);
		return 0;
	}
	(strcmp(argv[1], "parse") == 0 ? parse_all : read_all)(strtod(argv[2], NULL));
	if (worker == 0 || strcmp(ending, "crash") == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
		abort();
	}
	return strcmp(ending, "fail") == 0 ? 3 : 0;
}
