/* Each deadlock, with the stack of each of its threads. */
#include "profile/wait_places.h"
#include "views/sections.h"
#include <inttypes.h>
#include <string.h>

enum { USUAL_FRAMES = 12, USUAL_CYCLES = 3 };

/* Of libc's frames at either end, only the call that takes the lock says anything. */
static GArray *list_frames(const struct profile *profile, uint32_t stack)
{
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct profile_frame));
	guint last_own = 0;

	for (; stack != PROFILE_NONE; stack = profile->stacks[stack].caller) {
		const struct location *location = &profile->locations[profile->stacks[stack].location];
		bool in_libc = location_is_in_libc(profile, location);
		uint32_t first = in_libc ? location->frame_count - 1 : 0;

		if (in_libc && !last_own)
			g_array_set_size(frames, 0);
		g_array_append_vals(frames, &profile->frames[location->first_frame + first],
		                    location->frame_count - first);
		last_own = in_libc ? last_own : frames->len;
	}
	return last_own ? g_array_set_size(frames, last_own) : frames;
}

static void print_stack(const struct report *report, uint32_t stack)
{
	g_autoptr(GArray) frames = list_frames(report->profile, stack);
	size_t shown = report_rows(report, frames->len, USUAL_FRAMES);

	for (size_t i = 0; i < shown; i++) {
		const struct profile_frame *frame = &g_array_index(frames, struct profile_frame, i);
		const char *slash = strrchr(frame->file, '/');

		printf("      %s", report_name(report, frame->function));
		if (frame->line)
			printf("  %s%s:%" PRIu32 "%s", terminal_style(stdout, STYLE_DIM),
			       slash ? slash + 1 : frame->file, frame->line,
			       terminal_style(stdout, STYLE_PLAIN));
		putchar('\n');
	}
	if (shown < frames->len)
		printf("      ... %zu more; " MORE_ROWS_HINT "\n", frames->len - shown);
}

static void print_cycle(const struct report *report, const struct deadlocked_thread *members, uint32_t count)
{
	const struct profile *profile = report->profile;
	uint64_t shortest_ns = UINT64_MAX;

	for (uint32_t i = 0; i < count; i++)
		shortest_ns = MIN(shortest_ns, members[i].wait.weight);
	printf("\n%sDeadlock of %" PRIu32 " thread%s, for the last %s of the recording:%s\n",
	       terminal_style(stdout, STYLE_RED), count, text_plural(count), text_duration(shortest_ns).text,
	       terminal_style(stdout, STYLE_PLAIN));
	for (uint32_t i = 0; i < count; i++) {
		const struct profile_thread *thread = &profile->threads[members[i].wait.thread];

		printf("  %s (%" PRIu32 ") holds %s, and waits for %s in\n", thread->name, thread->tid,
		       profile->locks[members[(i + count - 1) % count].lock].name,
		       profile->locks[members[i].lock].name);
		print_stack(report, members[i].wait.stack);
	}
}

void report_deadlocks(const struct report *report)
{
	const struct profile *profile = report->profile;
	size_t cycles = 0, most = report_rows(report, SIZE_MAX, USUAL_CYCLES);

	for (uint32_t first = 0, i = 0; i < profile->deadlocked_count; i++) {
		if (!profile->deadlocked[i].is_last)
			continue;
		if (cycles++ < most)
			print_cycle(report, &profile->deadlocked[first], i + 1 - first);
		first = i + 1;
	}
	table_print_rest(MIN(cycles, most), cycles, "deadlocks", MORE_ROWS_HINT);
}
