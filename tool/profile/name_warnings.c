/* Weighs the samples whose innermost frame is generated code with no name, or code that functions share. */
#include "profile/name_warnings.h"

#include "profile/loading.h"
#include "symbols/symbols.h"
#include <string.h>

#define NOTICEABLE 0.02

static bool is_unnamed(const struct profile *profile, const struct location *location)
{
	return location->symbols && location->symbols->quality == SYMBOLS_ADDRESS &&
	       !profile->modules[location->module].raw_path;
}

/* Where a caller shows which function ran, its location is that function's own. */
static bool is_shared(const struct location *location)
{
	return location->symbols && location->symbols->others && !location->symbols->others->since_ns &&
	       strstr(location->symbols->frames[0].function, " | ");
}

void name_warnings_add(struct profile *profile)
{
	double all = 0, unnamed = 0, shared = 0;

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		const struct location *location =
			&profile->locations[profile->stacks[sample->stack].location];

		all++;
		unnamed += is_unnamed(profile, location);
		shared += is_shared(location);
	}
	if (unnamed > NOTICEABLE * all)
		profile_add_sentence(
			profile, profile->symbol_warnings,
			"[unknown] is generated code; for its names, have the runtime write a perf map or a "
			"jitdump (node --perf-basic-prof, java -XX:+DumpPerfMapAtExit)");
	if (shared > NOTICEABLE * all)
		profile_add_sentence(
			profile, profile->symbol_warnings,
			"`a | b` is identical code that was folded into one copy, so either may have run; "
			"build with -g, or without --icf and with -fno-ipa-icf, to tell");
}
