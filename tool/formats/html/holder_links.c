/* What leads from a wait on the page to the holder of its lock. */
#include "base/containers.h"
#include "formats/html/page.h"
#include "profile/lock_holders.h"
#include "profile/lock_summary.h"

struct holder_link {
	const char *place;
	const struct lock_summary *chief;
	uint64_t chief_weight, weight;
	uint32_t locks;
};

static void add_lock(GArray *links, GHashTable *by_place, const struct lock_summary *lock)
{
	for (guint i = 0; i < lock->waiters->len; i++) {
		const struct lock_part *part = &g_array_index(lock->waiters, struct lock_part, i);
		uint32_t index = index_find(by_place, part->place);
		struct holder_link *link;

		if (index == INDEX_MISSING) {
			index = index_store(by_place, part->place, links->len);
			g_array_append_vals(links, &(struct holder_link){part->place, .chief = lock}, 1);
		}
		link = &g_array_index(links, struct holder_link, index);
		link->weight += part->weight;
		link->locks++;
		if (part->weight > link->chief_weight) {
			link->chief = lock;
			link->chief_weight = part->weight;
		}
	}
}

json_t *page_holders(const struct page *page)
{
	g_autoptr(GArray) locks = lock_summaries_new(page->view->profile, page->places, false);
	g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(struct holder_link));
	g_autoptr(GHashTable) by_place = index_map_new();
	json_t *list = json_array();

	for (guint i = 0; i < locks->len; i++)
		if (g_array_index(locks, struct lock_summary, i).holders->len)
			add_lock(links, by_place, &g_array_index(locks, struct lock_summary, i));
	for (guint i = 0; i < links->len; i++) {
		const struct holder_link *link = &g_array_index(links, struct holder_link, i);
		const char *held = g_array_index(link->chief->holders, struct lock_part, 0).place;

		json_array_append_new(
			list, json_pack("[s {ss ss si sb}]", link->place, "lock", link->chief->name, "place",
		                        held ? held : HOLDER_NOT_KNOWN, "others", (int)link->locks - 1,
		                        "dominant", link->chief_weight > link->weight / 2));
	}
	return list;
}
