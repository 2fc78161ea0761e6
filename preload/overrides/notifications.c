/* libc starts threads for SIGEV_THREAD notifications without going through pthread_create. The host's
 * function is swapped for a stub that takes the thread on first. A stub stands for one function for good, so
 * the value that goes with it is untouched and there is nothing to free. */
#include <aio.h>
#include <mqueue.h>
#include <netdb.h>

#include "capture/profiler.h"
#include "lifecycle/start.h"
#include "lifecycle/threads.h"
#include "overrides/override.h"
#include "sources/service.h"

typedef void notify_function(union sigval);

#define STUBS 32
#define EIGHT(make, row)                                                                           \
	make(row, 0) make(row, 1) make(row, 2) make(row, 3) make(row, 4) make(row, 5) make(row, 6) \
		make(row, 7)
#define EACH_STUB(make) EIGHT(make, 0) EIGHT(make, 1) EIGHT(make, 2) EIGHT(make, 3)

static notify_function *functions[STUBS];

__attribute__((noinline)) static void enter_thread(void)
{
	pthread_attr_t attributes;
	struct thread *thread;

	if (this_thread || pthread_getattr_np(pthread_self(), &attributes) != 0)
		return;
	if ((thread = threads_prepare(NULL, NULL, &attributes)))
		threads_enter(thread);
	pthread_attr_destroy(&attributes);
}

#define DEFINE_STUB(row, column)                             \
	static void notify_##row##column(union sigval value) \
	{                                                    \
		enter_thread();                              \
		functions[8 * (row) + (column)](value);      \
	}
EACH_STUB(DEFINE_STUB)

static notify_function *stub_at(int index)
{
#define CHOOSE_STUB(row, column)           \
	if (index == 8 * (row) + (column)) \
		return notify_##row##column;
	EACH_STUB(CHOOSE_STUB)
	return NULL;
}

static void divert(struct sigevent *event)
{
	profiler_start_if_preloaded();
	if (!event || event->sigev_notify != SIGEV_THREAD || !event->sigev_notify_function ||
	    !profiler_is_on())
		return;
	for (int i = 0; i < STUBS && event->sigev_notify_function != stub_at(i); i++) {
		notify_function *found = NULL;

		if (__atomic_compare_exchange_n(&functions[i], &found, event->sigev_notify_function, false,
		                                __ATOMIC_RELEASE, __ATOMIC_RELAXED) ||
		    found == event->sigev_notify_function) {
			event->sigev_notify_function = stub_at(i);
			return;
		}
	}
}

static struct sigevent *diverted_copy(const struct sigevent *event, struct sigevent *copy)
{
	if (!event)
		return NULL;
	*copy = *event;
	divert(copy);
	return copy;
}

OVERRIDE(int, timer_create, (clockid_t clock, struct sigevent *event, timer_t *timer))
{
	return NEXT_OF(timer_create)(clock, diverted_copy(event, &(struct sigevent){0}), timer);
}

OVERRIDE(int, mq_notify, (mqd_t queue, const struct sigevent *event))
{
	service_keep_sharing_descriptors();
	return NEXT_OF(mq_notify)(queue, diverted_copy(event, &(struct sigevent){0}));
}

OVERRIDE(int, getaddrinfo_a, (int mode, struct gaicb *list[], int count, struct sigevent *event))
{
	return NEXT_OF(getaddrinfo_a)(mode, list, count, diverted_copy(event, &(struct sigevent){0}));
}

/* libc reads a request's event from the host's own block when the request is done, so it is changed there. */
#define OVERRIDE_REQUESTS(suffix)                                                                \
	OVERRIDE(int, aio_read##suffix, (struct aiocb * request))                                \
	{                                                                                        \
		divert(&request->aio_sigevent);                                                  \
		return NEXT_OF(aio_read##suffix)(request);                                       \
	}                                                                                        \
	OVERRIDE(int, aio_write##suffix, (struct aiocb * request))                               \
	{                                                                                        \
		divert(&request->aio_sigevent);                                                  \
		return NEXT_OF(aio_write##suffix)(request);                                      \
	}                                                                                        \
	OVERRIDE(int, aio_fsync##suffix, (int operation, struct aiocb *request))                 \
	{                                                                                        \
		divert(&request->aio_sigevent);                                                  \
		return NEXT_OF(aio_fsync##suffix)(operation, request);                           \
	}                                                                                        \
	OVERRIDE(int, lio_listio##suffix,                                                        \
	         (int mode, struct aiocb *const list[], int count, struct sigevent *event))      \
	{                                                                                        \
		for (int i = 0; i < count; i++)                                                  \
			if (list[i] && list[i]->aio_lio_opcode != LIO_NOP)                       \
				divert(&list[i]->aio_sigevent);                                  \
		return NEXT_OF(lio_listio##suffix)(                                              \
			mode, list, count,                                                       \
			mode == LIO_WAIT ? event : diverted_copy(event, &(struct sigevent){0})); \
	}

OVERRIDE_REQUESTS()
OVERRIDE_REQUESTS(64)
