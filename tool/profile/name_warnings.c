/* Weighs the samples whose innermost frame is generated code with no name, or code that functions share. */
#include "profile/name_warnings.h"

#include "profile/loading.h"
#include "profile/scripts.h"
#include "symbols/symbols.h"
#include <string.h>

#define NOTICEABLE 0.02
/* A few samples may all come as a call begins. */
#define FEWEST_FOR_PYTHON 50

static bool is_unnamed(const struct profile *profile, const struct location *location)
{
	return location->symbols && location->symbols->quality == SYMBOLS_ADDRESS &&
	       !profile->modules[location->module].raw_path;
}

enum jit_runtime maker_of_unnamed_code(const struct profile *profile, uint32_t stack)
{
	if (!is_unnamed(profile, &profile->locations[profile->stacks[stack].location]))
		return JIT_OTHER;
	/* Without frame pointers, Java's stacks end in its own code. */
	for (uint32_t i = 0; i < profile->module_count; i++) {
		const char *name = profile->modules[i].name;

		if (!strcmp(name, "libjvm.so"))
			return JIT_JAVA;
		if (!strcmp(name, "node") || !strcmp(name, "nodejs") || g_str_has_prefix(name, "libnode.so"))
			return JIT_NODE;
	}
	return JIT_OTHER;
}

static const char *cure_for_unnamed(const struct profile *profile, const struct profile_sample *sample)
{
	enum jit_runtime maker = maker_of_unnamed_code(profile, sample->stack);
	enum ending ending = profile->processes[profile->threads[sample->thread].process].ending;

	if (maker == JIT_OTHER)
		return "for its names, have the runtime write a perf map or a jitdump";
	if (maker == JIT_JAVA && ending != ENDING_EXITED)
		return "Java writes its names only as it exits in order, or for `jcmd PID Compiler.perfmap`";
	return maker == JIT_JAVA ? "with Java 17 or later, `selfprof record --jit on` gets its names"
	                         : "`selfprof record --jit on` gets its names";
}

/* Where a caller shows which function ran, its location is that function's own. */
static bool is_shared(const struct location *location)
{
	return location->symbols && location->symbols->others && !location->symbols->others->since_ns &&
	       strstr(location->symbols->frames[0].function, " | ");
}

/* A program that has Python linked in may export nothing of it, and the library then cannot know. */
static bool python_went_unseen(const struct profile *profile)
{
	bool evaluates = false;

	for (guint i = 0; i < profile->notes->len; i++)
		if (g_str_has_prefix(profile->notes->pdata[i], "Python frames"))
			return false;
	for (uint32_t i = 0; i < profile->function_count; i++)
		evaluates |= !strcmp(profile->functions[i].name, "_PyEval_EvalFrameDefault");
	return evaluates && !profile_has_scripts(profile) && profile->sample_count >= FEWEST_FOR_PYTHON;
}

void name_warnings_add(struct profile *profile)
{
	double all = 0, unnamed = 0, shared = 0;
	const struct profile_sample *example = NULL;

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		const struct location *location =
			&profile->locations[profile->stacks[sample->stack].location];

		all++;
		unnamed += is_unnamed(profile, location);
		example = is_unnamed(profile, location) ? sample : example;
		shared += is_shared(location);
	}
	if (example && unnamed > NOTICEABLE * all) {
		g_autofree char *sentence = g_strconcat("[unknown] is generated code; ",
		                                        cure_for_unnamed(profile, example), NULL);

		profile_add_sentence(profile, profile->symbol_warnings, sentence);
	}
	if (python_went_unseen(profile))
		profile_add_sentence(
			profile, profile->symbol_warnings,
			"Python ran, but its frames were not recorded; they need SELFPROF_PYTHON on, and "
			"a program that has Python linked in must export it (-rdynamic)");
	if (shared > NOTICEABLE * all)
		profile_add_sentence(
			profile, profile->symbol_warnings,
			"`a | b` is identical code that was folded into one copy, so either may have run; "
			"build with -g, or without --icf and with -fno-ipa-icf, to tell");
}
