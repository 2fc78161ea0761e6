/* What the rules of findings.c are made of, and what they ask of a profile. */
#ifndef SELFPROF_TOOL_FINDING_RULES_H
#define SELFPROF_TOOL_FINDING_RULES_H

#include "profile/view.h"

/* Less is too few samples to go by, and too little time to win. */
#define LEAST_NS 30e6
#define CONTENDED_LOCKS "lll_lock_wa|lock_contended|[lL]ock_?[sS]low"

struct rule_input {
	const struct profile *profile;
	const struct tally *tally;
	uint32_t event;
	bool wall;
};

/* What a rule found. The texts are to be freed. */
struct measured {
	double part_ns, whole_ns;
	char *detail;   /* follows the rule's `where`; may be NULL */
	char *argument; /* of the rule's option; NULL for its pattern */
};

struct finding_rule {
	void (*measure)(const struct rule_input *evidence, const struct finding_rule *rule,
	                struct measured *found);
	double least_share;
	const char *where;   /* follows "31% of the time is" */
	const char *purpose; /* of the command */
	const char *command, *option;
	const char *pattern; /* as in --focus */
	bool in_kernel; /* it accounts for the kernel's time, so that the general rule for that is silent */
};

/* The processes that no other here started, whose counts take in their children's. */
struct roots {
	uint64_t count, lifetimes_ns, preemptions, page_faults;
};

struct roots sum_roots(const struct profile *profile);

/* The counts are of a process's whole life, so they say nothing of a part of it. */
bool covers_whole_lives(const struct profile *profile);

bool is_in_kernel(const struct profile *profile, const struct tally_entry *entry);

/* Time on a CPU under the functions that `pattern` names, or under those of `kernel_pattern` and in the
 * kernel. */
uint64_t weight_under(const struct rule_input *evidence, const char *pattern, const char *kernel_pattern);

/* Two measures of waiting, in unseen_waits.c: of the run as a whole, and of its worker threads. */
void off_cpu(const struct rule_input *evidence, const struct finding_rule *rule, struct measured *found);
void taking_turns(const struct rule_input *evidence, const struct finding_rule *rule, struct measured *found);

#endif
