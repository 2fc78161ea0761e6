/* The sums that several rules need. */
#include "profile/finding_rules.h"
#include "base/containers.h"
#include "profile/sample_filter.h"

bool is_in_kernel(const struct profile *profile, const struct tally_entry *entry)
{
	const struct function *leaf =
		&profile->functions[profile_function_at(profile, profile->stacks[entry->stack].location)];

	return profile->activities[entry->activity].state == SELFPROF_STATE_KERNEL &&
	       leaf->kind != FUNCTION_PHASE;
}

uint64_t weight_under(const struct rule_input *evidence, const char *pattern, const char *kernel_pattern)
{
	enum { ANYWHERE = 1, IN_KERNEL = 2 };
	const struct profile *profile = evidence->profile;
	g_autofree uint8_t *functions = g_new0(uint8_t, profile->function_count + 1);
	g_autofree uint8_t *stacks = g_new0(uint8_t, profile->stack_count + 1);
	uint64_t weight = 0;

	profile_flag_functions(profile, pattern, ANYWHERE, functions, NULL);
	if (kernel_pattern)
		profile_flag_functions(profile, kernel_pattern, IN_KERNEL, functions, NULL);
	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const struct location *location = &profile->locations[profile->stacks[i].location];

		stacks[i] = profile->stacks[i].caller == PROFILE_NONE ? 0 : stacks[profile->stacks[i].caller];
		for (uint32_t frame = 0; frame < location->frame_count; frame++)
			stacks[i] |= functions[profile->frames[location->first_frame + frame].function];
	}
	for (size_t i = 0; i < evidence->tally->count; i++) {
		const struct tally_entry *entry = &evidence->tally->entries[i];
		uint8_t wanted = is_in_kernel(profile, entry) ? ANYWHERE | IN_KERNEL : ANYWHERE;

		if (stacks[entry->stack] & wanted && profile->activities[entry->activity].kind == WAIT_NONE)
			weight += entry->amount.weight;
	}
	return weight;
}

struct roots sum_roots(const struct profile *profile)
{
	g_autofree bool *is_root = g_new0(bool, profile->process_count + 1);
	struct roots roots = {0};

	for (uint32_t i = 0; i < profile->process_count; i++) {
		const struct profile_process *image = &profile->processes[i];
		const struct profile_process *earlier =
			image->previous == PROFILE_NONE ? NULL : &profile->processes[image->previous];

		is_root[i] = earlier ? is_root[image->previous] : image->parent == PROFILE_NONE;
		if (!is_root[i])
			continue;
		roots.count += !earlier;
		roots.lifetimes_ns += image->end_ns - image->start_ns;
		roots.preemptions += subtract_or_zero(image->preemptions, earlier ? earlier->preemptions : 0);
		roots.page_faults += subtract_or_zero(image->page_faults, earlier ? earlier->page_faults : 0);
	}
	return roots;
}

bool covers_whole_lives(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->process_count; i++)
		if (profile->processes[i].controlled || profile->processes[i].has_gap ||
		    profile->processes[i].stop)
			return false;
	return true;
}
