/* Reads the status file. getrusage has a peak too, but that may be of the program before an exec. */
#include "sources/heap_resident.h"

#include "common/base/descriptors.h"

static bool take_size(const char *line, const char *name, uint64_t *bytes)
{
	const char *at = text_after(line, name);

	while (at && (*at == ' ' || *at == '\t'))
		at++;
	if (at)
		*bytes = text_take_number(&at, 10) << 10;
	return at != NULL;
}

static bool take_status(const char *line, void *context)
{
	struct resident_size *size = context;

	take_size(line, "VmHWM:", &size->peak);
	take_size(line, "VmRSS:", &size->now);
	return take_size(line, "RssFile:", &size->files);
}

bool resident_read(struct resident_size *size)
{
	*size = (struct resident_size){0};
	descriptors_read_lines("/proc/self/status", take_status, size);
	if (!size->now) /* the first thread has ended */
		descriptors_read_lines("/proc/thread-self/status", take_status, size);
	return size->now != 0;
}
