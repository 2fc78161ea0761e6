/* Sorts functions into tones. */
#include "formats/tones.h"

#include <string.h>

static bool is_runtime(const char *name)
{
	static const char *const prefixes[] = {
		"libc.so",  "libc-2.",  "libm.so",    "libm-2.", "libpthread",
		"libdl.so", "librt.so", "ld-linux",   "ld-2.",   "libstdc++",
		"libc++",   "libgcc_s", "linux-vdso", "[vdso]",  "libselfprof.",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(name, prefixes[i]))
			return true;
	return false;
}

static enum tone module_tone(const struct profile_module *module)
{
	if (is_runtime(module->name))
		return TONE_RUNTIME;
	if (!module->raw_path)
		return TONE_GENERATED;
	return g_str_has_suffix(module->name, ".so") || strstr(module->name, ".so.") ? TONE_LIBRARY
	                                                                             : TONE_PROGRAM;
}

uint8_t *function_tones(const struct profile *profile)
{
	g_autofree uint8_t *modules = g_new0(uint8_t, profile->module_count + 1);
	uint8_t *tones = g_new(uint8_t, profile->function_count + 1);

	for (uint32_t i = 0; i < profile->module_count; i++)
		modules[i] = module_tone(&profile->modules[i]);
	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct function *function = &profile->functions[i];

		if (function->kind == FUNCTION_INTERPRETED)
			tones[i] = function->mine ? TONE_PROGRAM : TONE_LIBRARY;
		else if (function->module == PROFILE_NONE)
			tones[i] = TONE_MARKER;
		else
			tones[i] = function->machinery ? TONE_RUNTIME : modules[function->module];
	}
	for (uint32_t i = 0; i < profile->activity_count; i++) {
		const struct activity *activity = &profile->activities[i];
		uint8_t *tone, own = TONE_STATE + state_index(activity);

		if (activity->location == PROFILE_NONE)
			continue;
		tone = &tones[profile_function_at(profile, activity->location)];
		*tone = *tone == TONE_MARKER ? own : MIN(*tone, own);
	}
	return tones;
}

unsigned function_hue(const char *name, unsigned tone)
{
	static const struct {
		uint8_t least, spread;
	} hues[TONE_MARKER] = {
		[TONE_PROGRAM] = {16, 22},
		[TONE_LIBRARY] = {43, 13},
		[TONE_RUNTIME] = {135, 30},
		[TONE_GENERATED] = {72, 22},
	};
	uint32_t hash = selfprof_dump_checksum(SELFPROF_CHECKSUM_START, name, strlen(name));

	return tone < TONE_MARKER ? hues[tone].least + hash % hues[tone].spread : 0;
}
