/* Guesses whose a function is from its module, its source file and its namespace. */
#include "profile/ownership.h"
#include "profile/sample_filter.h"
#include <string.h>

/* A view opens on the user's code if this share of the samples is under it. */
#define NOTICEABLE 0.1

#define ENVIRONMENTS                                                                               \
	"/(site|dist)-packages/|/node_modules/|/\\.(pyenv|rbenv|nvm|rustup|sdkman|conan2?|pixi)/|" \
	"/(ana|mini)?(conda|forge|mamba)[0-9]*/|/micromamba/|^/nix/store/"

#define PYTHON_LIBRARY "/lib(64)?/python[0-9.]+t?(/|\\.zip/)"

enum rule {
	PACKAGED_MODULE,
	FOREIGN_SOURCE,
	FOREIGN_NAMESPACE,
	RESERVED_NAME,
	FOREIGN_GENERATED,
	LAUNCHER,
	TYPED_SCRIPT,
	RULES
};

static const char *const expressions[RULES] = {
	[PACKAGED_MODULE] =
		"^(/usr)?/(s?bin|lib[^/]*|share|games)/|^/snap/|" ENVIRONMENTS
		"|^\\[|vdso\\.so|" PYTHON_LIBRARY "|"
		"(^|/)(ld-linux[^/]*|ld-[0-9.]+\\.so|(python|ruby|perl)[0-9.]*t?|node|java|bash|"
		"lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\\+\\+|c\\+\\+(abi)?|gomp|i?omp5?|gfortran|std|jvm|java|"
		"python[0-9.]*t?|(tc|je|mi)malloc[a-z_]*|[atml]san|ubsan|selfprof[a-z-]*)(-[0-9a-f.]+)?\\.so[0-9.]*)$",
	[FOREIGN_SOURCE] =
		"^/usr/(local/)?(include|lib[^/]*|share|go)/|^/usr/src/(rustc|debug)|/include/c\\+\\+/|"
		"/lib(64)?/(gcc|clang)/|/sysroot/|^(/build)?/rustc[-/]|^/rust/deps/|/\\.?cargo/(registry|git)/|"
		"/pkg/mod/|/(third[-_]?party|3rd[-_]?party|vendor|external|_deps|vcpkg_installed)/|"
		"/(libgcc|libstdc\\+\\+-v3|sysdeps)/|/lib/ruby/|" PYTHON_LIBRARY "|^<|^node:|" ENVIRONMENTS,
	/* Rust writes a trait's method as <Type as Trait>::method, which is the type's. */
	[FOREIGN_NAMESPACE] =
		"^[<&*]*(mut |const |dyn )?(std|__gnu_cxx|__gnu_parallel|__cxxabiv1|boost|absl|Eigen|tbb|fmt|"
		"google::protobuf|core|alloc|hashbrown|tokio|rayon(_core)?|serde[a-z_]*)::|"
		"^<[&*]*(mut )?([A-Z]|[iuf][0-9]+|[iu]size|str|char|\\[.*\\]|\\(.*\\)) as (std|core|alloc)::|"
		"^(runtime|internal|sync|syscall|reflect|sort|slices|maps|strings|bytes|strconv|fmt|os|io|bufio|"
		"math|time|regexp|unicode|encoding|compress|container|crypto|hash|net|testing)[./]|"
		"^(type:|golang\\.org/)|^_?Py[A-Z_][A-Za-z]*_[A-Z]",
	[RESERVED_NAME] = ("^_(start|init|fini)$|^_[_A-Z](?!LOBAL__)(?!.*_MOD_)|@plt$|^operator (new|delete)|"
                           "^(de)?register_tm_clones$|^frame_dummy$|^rust_"),
	/* As Node and Java name the code that they generate. */
	[FOREIGN_GENERATED] =
		"(^|[ L])(java|javax|jdk|sun|com[./]sun|scala|kotlin)[./]| node:|/node_modules/|/lib/python",
	[LAUNCHER] = "/bin/[^/.]+$",
	[TYPED_SCRIPT] = "^<(string|stdin|stdin-[0-9]+|i?python-input-.*)>$",
};

static bool follows(enum rule rule, const char *text)
{
	static GRegex *compiled[RULES];

	if (!compiled[rule])
		compiled[rule] = g_regex_new(expressions[rule], G_REGEX_OPTIMIZE, 0, NULL);
	return g_regex_match(compiled[rule], text, 0, NULL);
}

bool module_is_packaged(const struct profile_module *module)
{
	return follows(PACKAGED_MODULE, module->path);
}

/* What is known of a function beyond its own entry. */
struct evidence {
	const char *file; /* where it begins, or else where some of its code is from; or "" */
	bool named;
};

static struct evidence *gather_evidence(const struct profile *profile)
{
	struct evidence *all = g_new0(struct evidence, profile->function_count + 1);

	for (uint32_t i = 0; i < profile->function_count; i++)
		all[i].file = profile->functions[i].file;
	for (const struct location *location = profile->locations;
	     location < profile->locations + profile->location_count; location++) {
		for (uint32_t i = 0; i < location->frame_count; i++) {
			const struct profile_frame *frame = &profile->frames[location->first_frame + i];

			all[frame->function].named |= location_is_named(location);
			if (!*all[frame->function].file)
				all[frame->function].file = frame->file;
		}
	}
	return all;
}

/* Such as a template that was compiled into the user's module. */
static bool is_borrowed(const struct function *function, const char *file)
{
	return follows(FOREIGN_SOURCE, file) || follows(FOREIGN_NAMESPACE, function->name);
}

static bool is_own_generated_code(const struct function *function)
{
	return g_regex_match_simple("\\.([cm]?[jt]s|py|lua|rb)\\b|^\\S+ [\\w$]+\\.[\\w$.<>]+\\(|^L\\S+;",
	                            function->name, 0, 0) &&
	       !follows(FOREIGN_GENERATED, function->name);
}

/* An environment may be anywhere. What lies in the `lib` that holds its Python's library was installed too.
 */
static void add_python_environments(const struct profile *profile, bool *packaged)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (uint32_t i = 0; i < profile->function_count; i++) {
		const char *file = profile->functions[i].file, *at = strstr(file, "/lib/python3");

		if (profile->functions[i].kind != FUNCTION_INTERPRETED || !at ||
		    !g_hash_table_add(seen, g_strndup(file, at - file)))
			continue;
		for (uint32_t k = 0; k < profile->module_count; k++)
			packaged[k] |= !strncmp(profile->modules[k].path, file, at - file + strlen("/lib/"));
	}
}

/* The few lines that an installer puts in a `bin` to start a package's command are not the user's. */
static bool is_own_script(const struct function *function)
{
	return *function->file && !follows(FOREIGN_SOURCE, function->file) &&
	       !(g_str_has_prefix(function->name, "<module> ") && follows(LAUNCHER, function->file));
}

/* Python names what it is given by -c as it names the code that its own library generates. */
static void claim_typed_scripts(struct profile *profile)
{
	for (uint32_t i = 0; i < profile->function_count; i++)
		if (profile->functions[i].kind == FUNCTION_INTERPRETED && profile->functions[i].mine)
			return;
	for (uint32_t i = 0; i < profile->function_count; i++)
		if (profile->functions[i].kind == FUNCTION_INTERPRETED)
			profile->functions[i].mine = follows(TYPED_SCRIPT, profile->functions[i].file);
}

static void guess(struct profile *profile, const struct evidence *evidence)
{
	g_autofree bool *packaged = g_new0(bool, profile->module_count + 1);
	g_autofree bool *has_own_source = g_new0(bool, profile->module_count + 1);

	for (uint32_t i = 0; i < profile->module_count; i++)
		packaged[i] = module_is_packaged(&profile->modules[i]);
	add_python_environments(profile, packaged);
	for (uint32_t i = 0; i < profile->function_count; i++) {
		struct function *function = &profile->functions[i];
		const char *file = evidence[i].file;

		if (function->kind == FUNCTION_INTERPRETED)
			function->mine = is_own_script(function);
		if (function->kind != FUNCTION_CODE || !evidence[i].named || packaged[function->module])
			continue;
		if (!profile->modules[function->module].raw_path && !*file)
			function->mine = is_own_generated_code(function);
		else
			function->mine = !is_borrowed(function, file) &&
			                 (*file || !follows(RESERVED_NAME, function->name));
		has_own_source[function->module] |= function->mine && *file;
	}
	/* Beside code that was built with -g, code without is most likely a library that was linked in. */
	for (uint32_t i = 0; i < profile->function_count; i++) {
		struct function *function = &profile->functions[i];

		if (function->mine && !*evidence[i].file && has_own_source[function->module])
			function->mine = false;
	}
	claim_typed_scripts(profile);
}

/* A module that is named keeps the templates that were compiled into it foreign, unless it is a library. */
static bool obey(struct profile *profile, const struct evidence *evidence, const char *pattern,
                 GError **error)
{
	g_autofree uint8_t *named = g_new0(uint8_t, profile->function_count + 1);
	g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
	g_autoptr(GError) problem = NULL;
	bool valid = profile_flag_functions(profile, pattern, 1, named, &problem);

	for (uint32_t i = 0; i < profile->function_count; i++) {
		struct function *function = &profile->functions[i];
		const struct profile_module *module =
			function->kind == FUNCTION_CODE ? &profile->modules[function->module] : NULL;
		const char *file = evidence[i].file;
		bool by_module =
			module && (!strcmp(module->name, pattern) ||
		                   (regex && *module->path && g_regex_match(regex, module->path, 0, NULL)));

		valid |= by_module;
		if (function_is_code(function) &&
		    (named[i] || (regex && *file && g_regex_match(regex, file, 0, NULL)) ||
		     (by_module &&
		      (module_is_packaged(module) ||
		       (!is_borrowed(function, file) && !follows(RESERVED_NAME, function->name))))))
			function->mine = true;
	}
	if (!valid)
		g_propagate_error(error, g_steal_pointer(&problem));
	return valid;
}

static double own_share(const struct profile *profile)
{
	g_autofree bool *under_own = g_new0(bool, profile->stack_count + 1);
	double own[PROFILE_MAX_EVENTS] = {0}, all[PROFILE_MAX_EVENTS] = {0}, most = 0;

	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const struct stack *stack = &profile->stacks[i];
		const struct location *location = &profile->locations[stack->location];

		under_own[i] = stack->caller != PROFILE_NONE && under_own[stack->caller];
		for (uint32_t k = 0; k < location->frame_count; k++)
			under_own[i] |=
				profile->functions[profile->frames[location->first_frame + k].function].mine;
	}
	for (const struct profile_sample *sample = profile->samples;
	     sample < profile->samples + profile->sample_count; sample++) {
		all[sample->event] += sample->weight;
		own[sample->event] += under_own[sample->stack] ? sample->weight : 0;
	}
	for (uint32_t i = 0; i < profile->event_count; i++)
		most = all[i] ? MAX(most, own[i] / all[i]) : most;
	return most;
}

bool ownership_settle(struct profile *profile, char *const *patterns, GError **error)
{
	g_autofree struct evidence *evidence = gather_evidence(profile);

	if (!patterns)
		guess(profile, evidence);
	for (char *const *pattern = patterns; pattern && *pattern; pattern++)
		if (!obey(profile, evidence, *pattern, error))
			return false;
	for (uint32_t i = 0; i < profile->function_count; i++)
		profile->functions[i].machinery &= !profile->functions[i].mine;
	return true;
}

bool ownership_is_noticeable(const struct profile *profile, bool told)
{
	return own_share(profile) > (told ? 0 : NOTICEABLE);
}
