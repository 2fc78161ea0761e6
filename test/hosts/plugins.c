// Two plugins use one address range in turn, are found through RUNPATH, and are gone at exit.
// library: extra/libred.so -DPLUGIN=red -DPAD=16
// library: extra/libblue.so -DPLUGIN=blue -DPAD=4000
// flags: -Wl,--enable-new-dtags,-rpath,$ORIGIN/extra
// expect: main;use;red;burn = 400
// expect: main;use;blue;burn = 200
#include "host.h"
#ifdef PLUGIN
NAMED int PLUGIN(int ms)
{
	volatile char pad[PAD];
	pad[0] = 1;
	burn(ms);
	return pad[0];
}
#else
#include <dlfcn.h>
NAMED void use(const char *file, const char *name, int ms)
{
	void *lib = dlopen(file, RTLD_NOW);
	REQUIRE(lib);
	((int (*)(int))dlsym(lib, name))(ms);
	dlclose(lib);
}
int main(void)
{
	for (int i = 0; i < 4; i++) {
		use("libred.so", "red", 100);
		use("libblue.so", "blue", 50);
	}
}
#endif
