/* Finds the known event names nearest to one that is not known. */
#include <string.h>

#include "common/base/util.h"
#include "common/event/kinds.h"

#define SUGGESTIONS 3

struct search {
	const char *wanted;
	int count;
	struct {
		unsigned score;
		char name[EVENT_NAME_MAX];
	} best[SUGGESTIONS + 1];
};

/* Lower is nearer. A slip of the fingers comes before a name that merely holds the word. */
static unsigned score(const char *wanted, const char *name)
{
	size_t length = strlen(wanted);

	if (!*name || strlen(name) >= SPELLING_LONGEST)
		return -1U;

	unsigned edits = spelling_distance(wanted, name);

	if (edits <= least(1 + length / 4, 4) && edits < length)
		return edits;
	return length >= 3 && spelling_contains(name, wanted) ? 4 + edits : -1U;
}

static void consider(const struct event_entry *entry, void *context)
{
	struct search *search = context;
	unsigned nearness = least(score(search->wanted, entry->name), score(search->wanted, entry->alias));
	int at = search->count;

	if (nearness == -1U)
		return;
	for (; at > 0 && search->best[at - 1].score > nearness; at--)
		search->best[at] = search->best[at - 1];
	search->best[at].score = nearness;
	text_format(search->best[at].name, EVENT_NAME_MAX, "%s", entry->name);
	search->count += search->count < SUGGESTIONS;
}

void event_suggest(const char *name, char *out, size_t size)
{
	struct search search = {.wanted = name};
	size_t used = text_format(out, size, "%s", "");

	if (strlen(name) >= SPELLING_LONGEST)
		return;
	generic_each(consider, &search);
	consider(&(struct event_entry){EVENT_SOFTWARE, "wall", "wall-clock", "", NULL}, &search);
	pmu_each(consider, &search);
	/* There are thousands of these, so they are searched only when nothing likelier is near. */
	if (search.count == 0 && (strchr(name, ':') || strchr(name, '_')))
		tracepoint_each(consider, &search);
	if (search.count == 0)
		vendor_each(consider, &search);
	for (int i = 0; i < search.count; i++)
		used += text_format(out + used, size - used, "%s%s",
		                    i == 0                 ? ""
		                    : i + 1 < search.count ? ", "
		                                           : " or ",
		                    search.best[i].name);
}
