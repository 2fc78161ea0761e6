/* Tracepoints, named SYSTEM:EVENT, whose numbers are in tracefs. */
#include <errno.h>
#include <string.h>

#include "common/event/kernel_files.h"
#include "common/event/kinds.h"

static int open_events(void)
{
	int folder = files_open_sys("kernel/tracing/events");

	return folder == -ENOENT ? files_open_sys("kernel/debug/tracing/events") : folder;
}

static int explain(int error, struct why why)
{
	if (error == -ENOENT)
		return refuse(
			why, ENOENT,
			"tracepoints need tracefs, which is not mounted; as root, run: mount -t tracefs nodev /sys/kernel/tracing");
	return refuse(
		why, -error,
		"tracepoints need /sys/kernel/tracing/events, which this user cannot read; run as root, or mount it with gid=");
}

int tracepoint_check(struct why why)
{
	int events = open_events();

	files_close(events);
	return events < 0 ? explain(events, why) : 0;
}

static int read_id(int system, const char *event, uint64_t *id)
{
	int folder = files_open_entry(system, event),
	    result = files_take_number(files_open_entry(folder, "id"), id);

	files_close(folder);
	return result;
}

int tracepoint_find(const char *name, struct event_spec *spec, struct why why)
{
	char text[EVENT_NAME_MAX], *event = text;
	uint64_t id;

	text_format(text, sizeof(text), "%s", name);

	const char *system_name = spelling_split(&event, ':');

	if (!event || strlen(name) >= sizeof(text))
		return -ESRCH;

	int events = open_events(), system = files_open_entry(events, system_name),
	    result = read_id(system, event, &id);

	files_close(system);
	files_close(events);
	if (result < 0)
		return events >= 0 && result == -EACCES ? explain(result, why) : -ESRCH;
	event_set_name(spec, name);
	spec->attr.type = PERF_TYPE_TRACEPOINT;
	spec->attr.config = id;
	spec->default_period = 1;
	return 0;
}

void tracepoint_each(event_visitor *visit, void *context)
{
	int events = open_events();
	struct files_listing systems, points;

	files_list(&systems, events);
	for (const char *system_name; (system_name = files_next(&systems));) {
		int system = files_open_entry(events, system_name);

		files_list(&points, system);
		for (const char *point; (point = files_next(&points));) {
			char name[EVENT_NAME_MAX];
			uint64_t id;

			if (read_id(system, point, &id) < 0)
				continue;
			text_format(name, sizeof(name), "%s:%s", system_name, point);
			visit(&(struct event_entry){EVENT_TRACEPOINT, name, "", "", NULL}, context);
		}
		files_close(system);
	}
	files_close(events);
}
