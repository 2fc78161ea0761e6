/* The first few different names are kept. */
#include "capture/unreached.h"

#include <string.h>

#include "common/base/text.h"

#define MOST_PROGRAMS 16

BULKY static struct {
	char name[127];
	bool is_new;
} programs[MOST_PROGRAMS];
static unsigned count;

void unreached_add(const char *path)
{
	const char *name = text_base_name(path);

	for (unsigned i = 0; i < least(load_relaxed(count), MOST_PROGRAMS); i++)
		if (strcmp(programs[i].name, name) == 0)
			return;

	unsigned place = load_relaxed(count) < MOST_PROGRAMS ? add_atomic(count, 1) - 1 : MOST_PROGRAMS;
	if (place >= MOST_PROGRAMS)
		return;
	text_format(programs[place].name, sizeof programs[place].name, "%s", name);
	store_release(programs[place].is_new, true);
}

void unreached_write(struct writer *writer)
{
	for (unsigned i = 0; i < least(load_relaxed(count), MOST_PROGRAMS); i++) {
		if (!load_relaxed(programs[i].is_new) || !swap_atomic(programs[i].is_new, false))
			continue;
		writer_follow(writer);
		if (!writer_reserve(writer, record_room(1, sizeof programs[i].name)))
			return;
		record_begin(writer, SELFPROF_RECORD_UNREACHED);
		record_text(writer, programs[i].name);
		record_end(writer);
	}
}
