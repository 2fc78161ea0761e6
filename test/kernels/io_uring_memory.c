// io_uring gets as much locked memory as it does bare, which older kernels share between it and perf events.
// The sum is the user's, so this runs only in a guest, where the user has no other program.
// launcher: the limit is the 64 KB that was usual before Linux 5.16.
// ticks: threads leave the locked memory alone on those kernels
// expect: worker;burn = 400
#include "host.h"
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#define THREADS 20
#define LIMIT (64 << 10)
enum { SETUP = 425, REGISTER = 427, REGISTER_BUFFERS = 0 };
static pthread_barrier_t barrier;
NAMED void *worker(void *p)
{
	burn(10);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	burn(10);
	return p;
}
/* As liburing does, past libc. */
static long call_directly(long number, long a, long b, long c, long d)
{
#ifdef __x86_64__
	register long r10 __asm__("r10") = d;
	__asm__ volatile("syscall"
	                 : "+a"(number)
	                 : "D"(a), "S"(b), "d"(c), "r"(r10)
	                 : "rcx", "r11", "memory");
	return number;
#else
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c, x3 __asm__("x3") = d;
	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
	return x0;
#endif
}
int main(int argc, char **argv)
{
	uint64_t parameters[2][32] = {0};
	pthread_t threads[THREADS];
	if (argc > 1) {
		setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){LIMIT, LIMIT});
		return execvp(argv[1], argv + 1);
	}
	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(worker, NULL);
	pthread_barrier_wait(&barrier);

	char *memory = mmap(NULL, LIMIT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long first = call_directly(SETUP, 8, (long)parameters[0], 0, 0);
	long second = call_directly(SETUP, 8, (long)parameters[1], 0, 0);
	struct iovec half = {memory, LIMIT / 2}, rest = half;
	printf("half: %d\n", call_directly(REGISTER, first, REGISTER_BUFFERS, (long)&half, 1) == 0);
	while (rest.iov_len && syscall(REGISTER, second, REGISTER_BUFFERS, &rest, 1) < 0)
		rest.iov_len -= getpagesize();
	printf("the rest: %zu\n", rest.iov_len);

	pthread_barrier_wait(&barrier);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
