/* Several events, opened and controlled together. */
#include <errno.h>
#include <stdlib.h>

#include "api/event/internal.h"

#define LIST_MAX 64

struct selfprof_event_list {
	size_t count;
	struct selfprof_event *events[LIST_MAX];
	bool joined; /* its events follow a leader outside it */
};

struct selfprof_event_list *selfprof_event_list_open(const char *names,
                                                     const struct selfprof_event_opts *given)
{
	struct selfprof_event_list *list = calloc(1, sizeof(*list));
	struct event_spec *specs = calloc(LIST_MAX, sizeof(*specs));
	struct selfprof_event_opts opts = {0};
	int result = list && specs ? request_options(given, &opts) : api_fail(ENOMEM, "out of memory");

	if (list && result == 0 && (result = events_parse(names, specs, LIST_MAX)) > 0) {
		list->count = (size_t)result;
		list->joined = opts.group != NULL;
		result = events_open(specs, result, &opts, list->events);
	}
	free(specs);
	if (result == 0)
		return list;
	free(list);
	errno = -result;
	return NULL;
}

void selfprof_event_list_close(struct selfprof_event_list *list)
{
	for (size_t i = list ? list->count : 0; i-- > 0;)
		selfprof_event_close(list->events[i]);
	free(list);
}

size_t selfprof_event_list_count(const struct selfprof_event_list *list)
{
	return list->count;
}

struct selfprof_event *selfprof_event_list_at(const struct selfprof_event_list *list, size_t index)
{
	return index < list->count ? list->events[index] : NULL;
}

struct selfprof_event *selfprof_event_list_find_fd(const struct selfprof_event_list *list, int fd)
{
	for (size_t i = 0; list && i < list->count; i++)
		if (selfprof_event_has_fd(list->events[i], fd))
			return list->events[i];
	return NULL;
}

static int worse(int a, int b)
{
	return b < 0 ? b : a;
}

/* Enabling goes backwards, so that members are ready when their leader starts the group. */
int selfprof_event_list_enable(struct selfprof_event_list *list)
{
	int result = 0;

	for (size_t i = list->count; i-- > 0;)
		result = worse(result, selfprof_event_enable(list->events[i]));
	return result;
}

int selfprof_event_list_refresh(struct selfprof_event_list *list, int overflows)
{
	int result = 0;

	for (size_t i = list->count; i-- > 0;)
		result = worse(result, selfprof_event_refresh(list->events[i], overflows));
	return result;
}

int selfprof_event_list_disable(struct selfprof_event_list *list)
{
	int result = 0;

	for (size_t i = 0; i < list->count; i++)
		if (list->joined || !list->events[i]->follows)
			result = worse(result, selfprof_event_disable(list->events[i]));
	return result;
}

int selfprof_event_list_reset(struct selfprof_event_list *list)
{
	int result = 0;

	for (size_t i = 0; i < list->count; i++)
		result = worse(result, selfprof_event_reset(list->events[i]));
	return result;
}
