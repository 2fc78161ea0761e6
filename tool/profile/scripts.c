/* An interpreter is a module that calls interpreted frames. What is known beyond that is CPython's names. */
#include "profile/scripts.h"
#include "profile/loading.h"
#include <string.h>

enum { DEEPEST_WAIT = 24 };

/* What a script calls by name, and the few other parts of the interpreter that a reader can do something
 * about.
 */
#define BUILT_IN                                                                                                   \
	"^(?!_?Py).*_impl$|^(builtin|time|os|posix|math|zlib|select|sock|sre|marshal|signal)_|^_io_|^list_?sort$|" \
	"^PyList_Sort$|^gc_collect_(main|young|increment|full)$|^Py_(FinalizeEx|InitializeFromConfig)$"

static const struct function *function_at(const struct profile *profile, uint32_t stack)
{
	return &profile->functions[profile_outer_function(
		profile, &profile->locations[profile->stacks[stack].location])];
}

void scripts_find_machinery(struct profile *profile)
{
	g_autofree bool *interprets = g_new0(bool, profile->module_count + 1);
	g_autoptr(GRegex) built_in = NULL;

	for (uint32_t i = 0; i < profile->stack_count; i++) {
		uint32_t caller = profile->stacks[i].caller;

		if (caller == PROFILE_NONE || function_at(profile, i)->kind != FUNCTION_INTERPRETED ||
		    function_at(profile, caller)->kind != FUNCTION_CODE)
			continue;
		interprets[function_at(profile, caller)->module] = true;
		built_in = built_in ? built_in : g_regex_new(BUILT_IN, G_REGEX_OPTIMIZE, 0, NULL);
	}
	for (uint32_t i = 0; built_in && i < profile->function_count; i++) {
		struct function *function = &profile->functions[i];

		if (function->kind != FUNCTION_CODE)
			continue;
		if (interprets[function->module])
			function->machinery = !g_regex_match(built_in, function->name, 0, NULL);
		else /* the stubs of `python -X perf` say again what the frames say */
			function->machinery = g_str_has_prefix(function->name, "py::") &&
			                      !profile->modules[function->module].raw_path;
	}
}

/* The shortest end of `file`, in whole parts, that `other` does not have. */
static const char *telling_end(const char *file, const char *other)
{
	const char *at = file + strlen(file), *twin = other + strlen(other);

	while (at > file && twin > other && at[-1] == twin[-1])
		at--, twin--;
	for (at -= at > file; at > file && at[-1] != '/';)
		at--;
	return at;
}

void scripts_tell_apart(struct profile *profile)
{
	g_autoptr(GHashTable) last_named = g_hash_table_new(NULL, NULL);

	for (struct function *function = profile->functions;
	     function < profile->functions + profile->function_count; function++) {
		struct function *pair[] = {function, g_hash_table_lookup(last_named, function->name)};

		if (function->kind != FUNCTION_INTERPRETED || !*function->file)
			continue;
		g_hash_table_insert(last_named, (void *)function->name, function);
		for (int i = 0; i < 2 && pair[1] && pair[0]->file != pair[1]->file; i++) {
			const char *slash = strrchr(pair[i]->file, '/'), *name = pair[i]->name;
			size_t kept =
				subtract_or_zero(strlen(name), strlen(slash ? slash + 1 : pair[i]->file) + 1);
			g_autofree char *label = g_strdup_printf("%.*s%s)", (int)kept, name,
			                                         telling_end(pair[i]->file, pair[!i]->file));

			if (strlen(label) > strlen(pair[i]->label))
				pair[i]->label = profile_text(profile, label);
		}
	}
}

bool profile_has_scripts(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->function_count; i++)
		if (profile->functions[i].kind == FUNCTION_INTERPRETED)
			return true;
	return false;
}

bool stack_is_in_script(const struct profile *profile, uint32_t stack)
{
	while (stack != PROFILE_NONE && function_at(profile, stack)->kind != FUNCTION_INTERPRETED)
		stack = profile->stacks[stack].caller;
	return stack != PROFILE_NONE;
}

static enum script_wait wait_in(const struct function *function)
{
	static const char *const pools[] = {"/queue.py", "/concurrent/futures/thread.py",
	                                    "/multiprocessing/pool.py", "/multiprocessing/queues.py"};

	if (g_str_has_suffix(function->file, "/threading.py")) {
		if (strstr(function->name, "join (") || strstr(function->name, "_wait_for_tstate_lock (") ||
		    g_str_has_prefix(function->name, "_shutdown ("))
			return SCRIPT_JOINS;
		return strstr(function->name, "wait (") ? SCRIPT_AWAITS_SIGNAL : SCRIPT_LOCKS;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(pools); i++)
		if (g_str_has_suffix(function->file, pools[i]))
			return SCRIPT_AWAITS_SIGNAL;
	return SCRIPT_LOCKS;
}

static bool is_in(const struct profile *profile, const struct function *function, const char *prefix)
{
	return function->kind == FUNCTION_CODE &&
	       g_str_has_prefix(profile->modules[function->module].name, prefix);
}

/* The futex is Python's if nothing but libc and the interpreter lies between it and the script. That takes no
 * names, which a stripped libc would not give. */
enum script_wait script_wait_of(const struct profile *profile, const struct activity *activity,
                                uint32_t stack)
{
	uint32_t interpreter = PROFILE_NONE;
	bool on_queue = false;

	if (activity->kind != WAIT_LOCK || !g_str_has_prefix(activity->syscall, "futex"))
		return SCRIPT_DOES_NOT_WAIT;
	for (int depth = 0; depth < DEEPEST_WAIT && stack != PROFILE_NONE;
	     depth++, stack = profile->stacks[stack].caller) {
		const struct function *function = function_at(profile, stack);
		uint32_t caller = profile->stacks[stack].caller;

		if (function->kind == FUNCTION_INTERPRETED) {
			while (caller != PROFILE_NONE &&
			       function_at(profile, caller)->kind == FUNCTION_INTERPRETED)
				caller = profile->stacks[caller].caller;
			if (caller != PROFILE_NONE && interpreter != PROFILE_NONE &&
			    function_at(profile, caller)->module != interpreter)
				break;
			return on_queue ? SCRIPT_AWAITS_SIGNAL : wait_in(function);
		}
		on_queue |= g_str_has_prefix(function->name, "_queue") || is_in(profile, function, "_queue.");
		if (is_in(profile, function, "_queue.") || is_in(profile, function, "_multiprocessing.") ||
		    location_is_in_libc(profile, &profile->locations[profile->stacks[stack].location]))
			continue;
		if (interpreter != PROFILE_NONE && interpreter != function->module)
			break;
		interpreter = function->module;
	}
	return SCRIPT_DOES_NOT_WAIT;
}
