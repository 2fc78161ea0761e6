// A host that links no C++ runtime loads one: its exceptions bind to libgcc's unwinder, as they do bare.
// library: libthrower.so -DLIBRARY
// flags: -Wl,--as-needed -fno-exceptions
// expect: main;thrower = 300
#include "host.h"
#include <dlfcn.h>
#ifdef LIBRARY
extern "C" void _Unwind_Resume(void *);
extern "C" NAMED void thrower(void)
{
	Dl_info from;
	double end = ms_on(CLOCK_THREAD_CPUTIME_ID) + 300;
	while (ms_on(CLOCK_THREAD_CPUTIME_ID) < end)
		for (int i = 0; i < 100; i++)
			try {
				throw i;
			} catch (int) {
			}
	dladdr((void *)_Unwind_Resume, &from);
	puts(basename(from.dli_fname));
}
#else
int main()
{
	((void (*)(void))dlsym(dlopen("./libthrower.so", RTLD_NOW), "thrower"))();
}
#endif
