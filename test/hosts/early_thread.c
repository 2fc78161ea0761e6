// A linked library starts a thread in its constructor, before main.
// library: libearly.so -DLIBRARY
// flags: -L. -learly -Wl,-rpath,$ORIGIN
// expect: background;burn = 400
#include "host.h"
#ifdef LIBRARY
static pthread_t worker;
NAMED void *background(void *p)
{
	burn(400);
	return p;
}
__attribute__((constructor)) static void early(void)
{
	worker = start(background, NULL);
}
void finish(void)
{
	pthread_join(worker, NULL);
}
#else
void finish(void);
int main(void)
{
	finish();
}
#endif
