// A static key that is read before it is made is 0, and glibc answers NULL. Lazy hosts rely on that,
// and on finding no timer 0.
// expect: main;burn = 50
#include "host.h"
#include <sys/syscall.h>
static pthread_key_t key;
static int *counter(void)
{
	int *mine = pthread_getspecific(key);
	if (!mine) {
		REQUIRE(pthread_key_create(&key, free) == 0);
		REQUIRE(pthread_setspecific(key, mine = calloc(1, sizeof *mine)) == 0);
	}
	return mine;
}
static int has_timer(void)
{
	// As timer_gettime does with an unset timer_t in newer glibc; in older, that crashes.
	return syscall(SYS_timer_gettime, 0, &(struct itimerspec){0}) == 0;
}
int main(void)
{
	pid_t child = fork();
	if (!child)
		_exit(has_timer());
	printf("timers: %d, %d\n", has_timer(), status_of(child));
	printf("%d\n", ++*counter());
	printf("key %u\n", key);
	burn(50);
}
