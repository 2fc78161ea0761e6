// Threads that libc starts for timers and asynchronous reads are sampled, and get their own values.
// flags: -lrt
// expect: on_timer;burn = 200
// expect: on_read;burn = 200
#include "host.h"
#include <aio.h>
#include <semaphore.h>
static sem_t done;
NAMED void on_timer(union sigval value)
{
	burn(value.sival_int);
	sem_post(&done);
}
NAMED void on_read(union sigval value)
{
	burn(value.sival_int * 2);
	sem_post(&done);
}
int main(void)
{
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer, .sigev_value.sival_int = 50};
	char byte;
	struct aiocb request = {.aio_fildes = open("/dev/zero", O_RDONLY),
	                        .aio_buf = &byte,
	                        .aio_nbytes = 1,
	                        .aio_sigevent = event};
	timer_t timer;
	request.aio_sigevent.sigev_notify_function = on_read;
	REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
	        event.sigev_notify_function == on_timer);
	for (int i = 0; i < 4; i++)
		REQUIRE(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0 &&
		        sem_wait(&done) == 0);
	for (int i = 0; i < 2; i++)
		REQUIRE(aio_read(&request) == 0 && sem_wait(&done) == 0 && aio_return(&request) == 1);
}
