/* With -DLIBRARY, a library whose constructor works for $MS. Otherwise a program that needs it, and works for
 * as many milliseconds as its argument says. */
#include "host.h"

#ifdef LIBRARY
__attribute__((constructor)) NAMED static void build_tables(void)
{
	const char *ms = getenv("MS");

	if (ms)
		burn(strtod(ms, NULL));
}

void use_tables(void)
{
}
#else
void use_tables(void);

int main(int argc, char **argv)
{
	use_tables();
	if (argc > 1)
		burn(strtod(argv[1], NULL));
}
#endif
