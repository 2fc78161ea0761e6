/* Event lists, against a stand-in for /sys. */
#include <errno.h>
#include <string.h>

#include "../unit/fake_sys.h"
#include "common/event/kinds.h"

/* libpfm4's parser is not ours, and loading it would take nearly all of the time. */
int vendor_find(const char *name, struct event_spec *spec, struct why why)
{
	(void)name, (void)spec, (void)why;
	return -ESRCH;
}

bool vendor_each(event_visitor *visit, void *context)
{
	(void)visit, (void)context;
	return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
	size_t why_size = 2 + size * 7 % 300;
	g_autofree char *why = g_malloc0(why_size);
	struct event_spec specs[4];

	fake_sys_use();

	int count = event_names_parse(text, specs, G_N_ELEMENTS(specs), why, why_size);

	g_assert(count != 0 && count != -ESRCH && count <= (int)G_N_ELEMENTS(specs));
	g_assert(count > 0 || (why[0] && strlen(why) < why_size));
	for (int i = 0; i < count; i++)
		g_assert(specs[i].name[0] && memchr(specs[i].name, 0, EVENT_NAME_MAX) &&
		         (specs[i].wall || specs[i].default_period));
	return 0;
}
