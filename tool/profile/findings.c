/* One table of rules. Each measures a share of the run, and speaks if that is large enough. */
#include "profile/findings.h"
#include "base/containers.h"
#include "base/readable.h"
#include "profile/finding_rules.h"
#include "profile/name_warnings.h"
#include "profile/own_code.h"
#include "profile/ownership.h"
#include <string.h>

enum { MOST_FINDINGS = 3 };

/* About what the kernel spends on a page fault in a busy virtual machine; on hardware it is less. */
#define FAULT_NS 4000

#define KERNEL_MARKER "[kernel]"

static void under_pattern(const struct rule_input *evidence, const struct finding_rule *rule,
                          struct measured *found)
{
	found->part_ns = weight_under(evidence, rule->pattern, NULL);
}

/* A lock that nobody else wants is taken without the kernel, and without spinning. */
static void under_contended_locks(const struct rule_input *evidence, const struct finding_rule *rule,
                                  struct measured *found)
{
	(void)rule;
	if (!evidence->wall)
		found->part_ns =
			weight_under(evidence, CONTENDED_LOCKS, "pthread_(mutex|rwlock)_|Mutex|RwLock");
}

static void in_kernel(const struct rule_input *evidence, const struct finding_rule *rule,
                      struct measured *found)
{
	(void)rule;
	for (size_t i = 0; i < evidence->tally->count; i++)
		if (is_in_kernel(evidence->profile, &evidence->tally->entries[i]))
			found->part_ns += evidence->tally->entries[i].amount.weight;
}

static void in_kernel_with_faults(const struct rule_input *evidence, const struct finding_rule *rule,
                                  struct measured *found)
{
	uint64_t faults = sum_roots(evidence->profile).page_faults;

	in_kernel(evidence, rule, found);
	if (!covers_whole_lives(evidence->profile) || 2.0 * FAULT_NS * faults < found->part_ns)
		found->part_ns = 0;
	found->detail = g_strdup_printf(" %s page faults", text_count(faults).text);
}

static void without_names(const struct rule_input *evidence, const struct finding_rule *rule,
                          struct measured *found)
{
	const struct profile *profile = evidence->profile;
	g_autofree uint64_t *weights = g_new0(uint64_t, profile->module_count + 1);
	uint32_t most = 0;

	(void)rule;
	for (size_t i = 0; i < evidence->tally->count; i++) {
		const struct tally_entry *entry = &evidence->tally->entries[i];
		const struct location *leaf = &profile->locations[profile->stacks[entry->stack].location];

		if (leaf->module == PROFILE_NONE || location_is_named(leaf) || entry->activity ||
		    maker_of_unnamed_code(profile, entry->stack))
			continue;
		found->part_ns += entry->amount.weight;
		weights[leaf->module] += entry->amount.weight;
		most = weights[leaf->module] > weights[most] ? leaf->module : most;
	}
	/* Under the user's functions, the names of a library's insides are not missed. */
	if (profile->has_own_code && module_is_packaged(&profile->modules[most]))
		found->part_ns = 0;
	if (found->part_ns)
		found->detail = g_strdup_printf(", most of it in %s, whose debug symbols would name it",
		                                profile->modules[most].name);
}

/* A JVM that was killed has written no names, whatever its flags. */
static void in_unnamed_jit_code(const struct rule_input *evidence, const struct finding_rule *rule,
                                struct measured *found)
{
	const struct profile *profile = evidence->profile;
	bool all_exited = true;

	(void)rule;
	for (uint32_t i = 0; i < profile->process_count; i++)
		all_exited &= profile->processes[i].ending != ENDING_ABRUPT;
	for (size_t i = 0; i < evidence->tally->count; i++) {
		enum jit_runtime maker = maker_of_unnamed_code(profile, evidence->tally->entries[i].stack);

		if (maker == JIT_NODE || (maker == JIT_JAVA && all_exited))
			found->part_ns += evidence->tally->entries[i].amount.weight;
	}
}

static void without_lines(const struct rule_input *evidence, const struct finding_rule *rule,
                          struct measured *found)
{
	const struct profile *profile = evidence->profile;
	g_autoptr(GArray) rows = own_table_new(profile, evidence->tally);

	(void)rule;
	for (guint i = 0; profile->has_own_code && !evidence->wall && i < rows->len; i++) {
		const struct own_row *row = &g_array_index(rows, struct own_row, i);
		const struct function *function =
			row->function == PROFILE_NONE ? NULL : &profile->functions[row->function];

		if (!function || function->kind != FUNCTION_CODE || row->line || *function->file ||
		    strstr(function->name, "+0x") || !profile->modules[function->module].raw_path)
			continue;
		found->part_ns += row->self;
		if (!found->argument)
			found->argument = g_strdup(function->name);
	}
}

/* The rule for the kernel comes after those that account for its time. Of those with one command, only the
 * first that applies speaks. */
static const struct finding_rule rules[] = {
	{under_contended_locks, 0.1, "in locks that threads compete for", "who waits, and for how long",
         "record", "--wall", NULL, true},
	{off_cpu, 0.3, "off the CPU, and not in this profile:", "where it waits", "record", "--wall", NULL,
         false},
	{taking_turns, 0.3, "off the CPU, in", "where they wait", "record", "--wall", NULL, false},
	{under_pattern, 0.15, "in the allocator", "who calls it", "report", "--focus",
         "^(_int_|__libc_)?([cm]alloc|realloc|c?free)$", false},
	{under_pattern, 0.1, "in throwing exceptions", "who throws them", "report", "--focus",
         "^_Unwind_|^__cxa_throw", false},
	{under_pattern, 0.15, "in exec and the dynamic loader", "which programs pay for it", "report",
         "--by program --focus", "[exec and loader]", false},
	{under_pattern, 0.15, "in loading libraries and looking up their symbols", "who asks", "report",
         "--focus", "^dl(m?open|v?sym|close)$", false},
	{in_kernel_with_faults, 0.2, "in the kernel, which handled", "who touches the memory", "record",
         "-e page-faults", NULL, true},
	{in_kernel, 0.3, "in the kernel", "the calls that lead there", "report", "--focus", KERNEL_MARKER,
         true},
	{in_unnamed_jit_code, 0.02, "in generated code with no names", "them", "record", "--jit on", NULL,
         false},
	{without_names, 0.3, "in code with no names", "it under the nearest callers that have them", "report",
         "--hide", "\\+0x", false},
	{without_lines, 0.5, "in your code that was built without -g, so it has no lines",
         "the hottest function's instructions", "annotate", "--asm", NULL, false},
};

static void clear_finding(void *finding)
{
	g_free(((struct run_finding *)finding)->text);
	g_free(((struct run_finding *)finding)->options);
}

static int compare_findings(const void *left, const void *right)
{
	return COMPARE(((const struct run_finding *)right)->share, ((const struct run_finding *)left)->share);
}

static struct run_finding put_in_words(const struct finding_rule *rule, const struct measured *found)
{
	const char *argument = found->argument ? found->argument : rule->pattern;
	g_autofree char *word = argument ? text_shell_word(argument) : g_strdup("");
	double share = found->part_ns / found->whole_ns;

	return (struct run_finding){
		g_strdup_printf("%.0f%% of the time is %s%s. To see %s:", 100 * share, rule->where,
	                        found->detail ? found->detail : "", rule->purpose),
		rule->command, g_strstrip(g_strconcat(rule->option, " ", word, NULL)), share};
}

static bool is_suggested(const GArray *findings, const struct finding_rule *rule)
{
	for (guint i = 0; i < findings->len; i++)
		if (!strcmp(g_array_index(findings, struct run_finding, i).options, rule->option))
			return true;
	return false;
}

GArray *findings_new(const struct view *view, const struct tally *tally)
{
	const struct rule_input evidence = {view->profile, tally, view->event,
	                                    view->profile->events[view->event].measure->waits};
	GArray *findings = g_array_new(FALSE, FALSE, sizeof(struct run_finding));
	bool kernel_explained = false;

	g_array_set_clear_func(findings, clear_finding);
	for (const struct finding_rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
		struct measured found = {.whole_ns = tally->total.weight};

		if ((rule->in_kernel && kernel_explained) || is_suggested(findings, rule))
			continue;
		rule->measure(&evidence, rule, &found);
		if (found.part_ns >= MAX(LEAST_NS, rule->least_share * found.whole_ns)) {
			struct run_finding finding = put_in_words(rule, &found);

			g_array_append_val(findings, finding);
			kernel_explained |= rule->in_kernel;
		}
		g_free(found.detail);
		g_free(found.argument);
	}
	g_array_sort(findings, compare_findings);
	return g_array_set_size(findings, MIN(findings->len, MOST_FINDINGS));
}
