// Every thread is sampled: pthreads, threads of threads, and C11 threads.
// expect: first;burn = 300
// expect: nested;burn = 200
// expect: c11;burn = 250
#include "host.h"
#include <threads.h>
NAMED void *nested(void *p)
{
	burn(200);
	return p;
}
NAMED void *first(void *p)
{
	pthread_t t = start(nested, p);
	burn(300);
	pthread_join(t, NULL);
	return p;
}
NAMED int c11(void *p)
{
	burn(250);
	return p != NULL;
}
int main(void)
{
	thrd_t b;
	pthread_t a = start(first, NULL);
	REQUIRE(thrd_create(&b, c11, NULL) == thrd_success);
	pthread_join(a, NULL);
	thrd_join(b, NULL);
}
