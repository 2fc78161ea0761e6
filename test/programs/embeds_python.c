// embeds_python LIBRARY SCRIPT: works a little, then loads Python and runs the script on a thread of its own.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "host.h"

static void *library;

static void *run_python(void *script)
{
	((void (*)(void))dlsym(library, "Py_Initialize"))();
	((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(script);
	((void (*)(void))dlsym(library, "Py_Finalize"))();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	burn(50);
	if (argc != 3 || !(library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL)))
		return 1;
	pthread_create(&thread, NULL, run_python, argv[2]);
	pthread_join(thread, NULL);
	dlclose(library);
	burn(50);
	return puts("done") < 0;
}
