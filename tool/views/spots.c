/* Sums a function's samples by line or instruction, and prints the columns that show them. */
#include "base/containers.h"
#include "base/readable.h"
#include "base/terminal.h"
#include "views/listing.h"

#define COLUMNS "%9s %9s %6s  "
#define HOT_SHARE 0.1
#define WARM_SHARE 0.01

static int by_key(const void *a, const void *b)
{
	return COMPARE(((const struct spot *)a)->key, ((const struct spot *)b)->key);
}

GArray *spots_new(const struct annotation *annotation, spot_key *key_of, void *data, bool inlined_is_self)
{
	const struct profile *profile = annotation->view->profile;
	GArray *spots = g_array_new(FALSE, TRUE, sizeof(struct spot));
	g_autoptr(GArray) counted =
		g_array_new(FALSE, TRUE, sizeof(size_t)); /* each spot's last entry, plus 1 */
	g_autoptr(GHashTable) known = index_map_new();

	for (size_t i = 0; i < annotation->tally->count; i++) {
		const struct tally_entry *entry = &annotation->tally->entries[i];

		for (uint32_t at = entry->stack; at != PROFILE_NONE; at = profile->stacks[at].caller) {
			const struct location *location = &profile->locations[profile->stacks[at].location];

			for (uint32_t f = 0; f < location->frame_count; f++) {
				const struct profile_frame *frame =
					&profile->frames[location->first_frame + f];
				struct spot fresh = {.location = profile->stacks[at].location,
				                     .frame = location->first_frame + f},
					    *spot;
				uint32_t index;

				if (frame->function != annotation->row->function)
					continue;
				fresh.key = key_of(location, frame, data);
				index = index_map_get(known, fresh.key);
				if (index == INDEX_MISSING) {
					index = index_map_put(known, fresh.key, spots->len);
					g_array_append_val(spots, fresh);
					g_array_set_size(counted, spots->len);
				}
				if (g_array_index(counted, size_t, index) == i + 1)
					continue;
				g_array_index(counted, size_t, index) = i + 1;
				spot = &g_array_index(spots, struct spot, index);
				amount_add(&spot->total, entry->amount);
				if (at == entry->stack && (f == 0 || inlined_is_self))
					amount_add(&spot->self, entry->amount);
			}
		}
	}
	g_array_sort(spots, by_key);
	return spots;
}

void print_column_titles(const char *rest)
{
	printf("%s" COLUMNS "%s%s\n", terminal_style(stdout, STYLE_DIM), "self", "total", "share", rest,
	       terminal_style(stdout, STYLE_PLAIN));
}

void print_row_start(const struct annotation *annotation, const struct spot *spot)
{
	enum selfprof_dump_unit unit = annotation->view->profile->events[annotation->view->event].unit;
	double whole = annotation->row->total.weight;

	if (!spot || !spot->total.samples) {
		printf(COLUMNS, "", "", "");
		return;
	}
	if (spot->total.weight >= WARM_SHARE * whole)
		fputs(terminal_style(stdout,
		                     spot->total.weight >= HOT_SHARE * whole ? STYLE_RED : STYLE_YELLOW),
		      stdout);
	printf(COLUMNS, spot->self.samples ? text_weight(spot->self.weight, unit).text : "-",
	       text_weight(spot->total.weight, unit).text, text_percent(spot->total.weight, whole).text);
}

void print_row_end(void)
{
	printf("%s\n", terminal_style(stdout, STYLE_PLAIN));
}

void print_gap(void)
{
	printf(COLUMNS "%6s\n", "", "", "", "...");
}
