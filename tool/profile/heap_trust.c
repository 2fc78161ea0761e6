/* Sets each process's heap against the kernel's account of its memory. */
#include "profile/heap_trust.h"
#include "base/containers.h"
#include "base/readable.h"
#include "profile/heap_levels.h"
#include <inttypes.h>

/* Any program has about this much in code and stacks. */
#define USUAL_BYTES 24e6

/* What a forked child shares with its parent is in the parent's heap. */
static uint64_t own_resident(const struct profile_process *process)
{
	return subtract_or_zero(process->resident_peak,
	                        process->flags & SELFPROF_DUMP_FORKED ? process->resident_first : 0);
}

static uint64_t unseen_bytes(const struct profile_process *process)
{
	uint64_t unseen = subtract_or_zero(own_resident(process), process->heap_peak);

	return unseen > USUAL_BYTES && unseen > process->heap_peak * 2 / 3 ? unseen : 0;
}

static const struct profile_process *most_telling(const struct profile *profile)
{
	const struct profile_process *found = &profile->processes[0];

	for (const struct profile_process *process = found;
	     process < profile->processes + profile->process_count; process++)
		if (unseen_bytes(process) != unseen_bytes(found)
		            ? unseen_bytes(process) > unseen_bytes(found)
		            : own_resident(process) > own_resident(found))
			found = process;
	return found;
}

static struct trust_line compare_with_resident(const struct profile *profile)
{
	const struct profile_process *process = most_telling(profile);
	uint64_t resident = own_resident(process), unseen = unseen_bytes(process);
	GString *text = g_string_new(NULL);

	if (!process->resident_peak)
		return (struct trust_line){
			"Memory",
			g_string_free(
				g_string_append(
					text,
					"the resident size is not known, so the heap may be only a part of it"),
				FALSE),
			true};
	if (profile->process_count > 1)
		g_string_printf(text, "in %s (%" PRIu32 "), ", process->program, process->pid);
	g_string_append_printf(text, "the heap's peak is %s, and at most %s%s was resident",
	                       text_size(process->heap_peak).text, text_size(resident).text,
	                       process->flags & SELFPROF_DUMP_FORKED ? " more than at the fork" : "");
	if (heap_was_cut_off(profile))
		g_string_append(text, " while it was recorded");
	if (unseen && unseen < 5 * profile->events[profile->heap.event].period) {
		g_string_append(text, "; SELFPROF_HEAP_PERIOD is too coarse to account for that");
		return (struct trust_line){"Memory", g_string_free(text, FALSE), true};
	}
	if (unseen)
		g_string_append_printf(text, "; %s is not in this profile: ", text_size(unseen).text);
	if (unseen && process->resident_files > unseen / 10)
		g_string_append_printf(text, "up to %s is mapped from files, and the rest is ",
		                       text_size(MIN(process->resident_files, unseen)).text);
	if (unseen)
		g_string_append(
			text,
			"direct mappings, an allocator that does not call malloc, or what malloc keeps for itself");
	else if (process->heap_peak > 1.5 * resident + USUAL_BYTES)
		g_string_append(text, "; the rest was never touched, or is swapped out");
	return (struct trust_line){"Memory", g_string_free(text, FALSE), unseen};
}

/* As a daemon does. */
static void warn_of_heir(GArray *lines, const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->process_count; i++) {
		const struct profile_process *heir = &profile->processes[i];
		const struct profile_process *parent =
			heir->parent == PROFILE_NONE ? NULL : &profile->processes[heir->parent];

		if (!parent || !(heir->flags & SELFPROF_DUMP_FORKED) || heir->ending == ENDING_EXECED ||
		    parent->ending == ENDING_RUNNING ||
		    (heir->ending != ENDING_RUNNING && heir->end_ns <= parent->end_ns) ||
		    MIN(heir->resident_first, parent->heap_peak) < USUAL_BYTES)
			continue;

		struct trust_line line = {
			"Memory",
			g_strdup_printf(
				"%s (%" PRIu32
				") outlived its parent, and what it inherited (up to %s) is not followed: that counts as live at the parent's end, and at no later moment",
				heir->program, heir->pid,
				text_size(MIN(heir->resident_first, parent->heap_peak)).text),
			true};
		g_array_append_val(lines, line);
		return;
	}
}

void heap_trust_add(GArray *lines, const struct profile *profile)
{
	const struct profile_heap *heap = &profile->heap;
	struct trust_line line = compare_with_resident(profile);

	g_array_append_val(lines, line);
	warn_of_heir(lines, profile);
	if (!heap->unfollowed_blocks)
		return;
	line = (struct trust_line){
		"Lost",
		g_strdup_printf(
			"%s sampled block%s (%s) did not fit the profiler's table, and count as allocated but never as live; raise SELFPROF_HEAP_PERIOD",
			text_count(heap->unfollowed_blocks).text, text_plural(heap->unfollowed_blocks),
			text_size(heap->unfollowed_bytes).text),
		true};
	g_array_append_val(lines, line);
}
