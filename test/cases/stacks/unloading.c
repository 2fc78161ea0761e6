/* As a program, it unloads one plugin while a thread starts to wait inside another. As a plugin, it is both.
 */
#include "host.h"

#include <dlfcn.h>

void *wait_in_plugin(void *unused);

#ifdef PLUGIN
void *wait_in_plugin(void *unused)
{
	usleep(300000);
	return unused;
}

__attribute__((destructor)) static void slow_destructor(void)
{
	usleep(400000);
}
#else
int main(void)
{
	void *going = dlopen("./going.so", RTLD_NOW), *staying = dlopen("./staying.so", RTLD_NOW);
	pthread_t thread;

	REQUIRE(going && staying);
	pthread_create(&thread, NULL, (void *(*)(void *))dlsym(staying, "wait_in_plugin"), NULL);
	dlclose(going);
	pthread_join(thread, NULL);
	return 0;
}
#endif
