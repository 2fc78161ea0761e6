/* Keeps the titles of all images in one sorted table, and picks each image's usual one. */
#include "profile/titles.h"
#include "profile/loading.h"

void merge_titles(const struct merge *merge)
{
	struct profile *profile = merge->profile;

	for (size_t i = 0; i < merge->dump->title_count; i++) {
		const struct dump_mark *title = &merge->dump->titles[i];

		ARRAY_ADD(profile->titles, profile->title_count,
		          (struct process_title){merge_time(merge, title->time_ns),
		                                 profile_text(profile, title->name), merge->process});
	}
}

static int compare_titles(const void *left, const void *right)
{
	const struct process_title *a = left, *b = right;

	return a->process != b->process ? COMPARE(a->process, b->process) : COMPARE(a->time_ns, b->time_ns);
}

static size_t count_up_to(const struct profile *profile, uint32_t process, uint64_t time_ns)
{
	const struct process_title bound = {.time_ns = time_ns, .process = process};
	size_t low = 0, high = profile->title_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_titles(&profile->titles[middle], &bound) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct process_title *titles_of(const struct profile *profile, uint32_t process, size_t *count)
{
	size_t first = process ? count_up_to(profile, process - 1, UINT64_MAX) : 0;

	*count = count_up_to(profile, process, UINT64_MAX) - first;
	return *count ? &profile->titles[first] : NULL;
}

const char *title_at(const struct profile *profile, uint32_t process, uint64_t time_ns)
{
	size_t next = count_up_to(profile, process, time_ns);

	if (next && profile->titles[next - 1].process == process)
		return profile->titles[next - 1].text;
	return next < profile->title_count && profile->titles[next].process == process
	               ? profile->titles[next].text
	               : "";
}

static const char *longest_held(const struct process_title *titles, size_t count, uint64_t end_ns)
{
	g_autoptr(GHashTable) first_with = index_map_new();
	g_autofree uint64_t *held_ns = g_new0(uint64_t, count);
	uint32_t best = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t first = index_find(first_with, titles[i].text);

		if (first == INDEX_MISSING)
			first = index_store(first_with, titles[i].text, i);
		held_ns[first] +=
			subtract_or_zero(i + 1 < count ? titles[i + 1].time_ns : end_ns, titles[i].time_ns);
		if (held_ns[first] >= held_ns[best])
			best = first;
	}
	return titles[best].text;
}

void profile_settle_titles(struct profile *profile)
{
	if (profile->title_count)
		qsort(profile->titles, profile->title_count, sizeof(*profile->titles), compare_titles);
	for (uint32_t i = 0; i < profile->process_count; i++) {
		size_t count;
		const struct process_title *titles = titles_of(profile, i, &count);

		profile->processes[i].title =
			count ? longest_held(titles, count, profile->processes[i].end_ns) : "";
	}
}
