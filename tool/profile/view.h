/* A view is a filtered profile with a choice of event, value and grouping: what every report and
 * export starts from. Filters have already removed samples, marks and readings from the profile.
 */
#ifndef SELFPROF_TOOL_VIEW_H
#define SELFPROF_TOOL_VIEW_H

#include "profile/frames.h"

enum view_value {
	VIEW_VALUE_DEFAULT, /* the format's choice, which must be in proportion to weight */
	VIEW_VALUE_SAMPLES,
	VIEW_VALUE_WEIGHT,
};

struct view {
	struct profile *profile;
	uint32_t event;      /* PROFILE_NONE if none was sampled, or --event named a counter */
	bool event_chosen;   /* by --event; otherwise a format that can hold every event should */
	const char *counter; /* the name of that counter, or NULL */
	enum view_value value;
	enum frames_choice frames; /* as it was asked for; the stacks are already so */
	bool counts_idle;          /* idle waits are not set aside */
	bool no_source;            /* what is written must hold no source text */
	/* What --by named, or NULL. Each sample's stack then begins with a FUNCTION_GROUP marker for
	 * each, so a format that draws stacks is grouped without doing anything. */
	char **groups;
};

/* Whether a sample counts toward `event`. Wall time is its own waits and its clock's samples. */
static inline bool view_includes(const struct profile *profile, uint32_t event,
                                 const struct profile_sample *sample)
{
	return sample->event == event ||
	       (event != PROFILE_NONE && sample->event == profile->events[event].clock);
}

struct amount {
	uint64_t samples, weight;
};

static inline void amount_add(struct amount *to, struct amount amount)
{
	to->samples += amount.samples;
	to->weight += amount.weight;
}

/* Samples or weight, as the view asks; weight by default. */
static inline uint64_t view_value_of(const struct view *view, struct amount amount)
{
	return view->value == VIEW_VALUE_SAMPLES ? amount.samples : amount.weight;
}

/* An event's samples, summed for each distinct stack and activity. */
struct tally {
	struct tally_entry {
		uint32_t stack, activity;
		struct amount amount;
	} * entries;
	size_t count;
	struct amount total;
};

/* Narrows a tally; `data` is passed through. */
typedef bool sample_test(const struct profile *profile, const struct profile_sample *sample,
                         const void *data);

/* `test` may be NULL. */
struct tally *tally_new(const struct profile *profile, uint32_t event, sample_test *test, const void *data);
void tally_free(struct tally *tally);

/* Self goes to the innermost function, inlined or not, and never to a FUNCTION_STATE marker. Total
 * counts a sample once for each function on its stack, however often that recurs. */
struct function_row {
	uint32_t function;
	struct amount self, total;
	uint64_t state_weight[4]; /* self, by enum selfprof_thread_state */
};

/* An array of struct function_row for the functions in a tally, by falling self, then total weight. */
GArray *function_table_new(const struct profile *profile, const struct tally *tally);

/* A tree of functions, with inlined frames expanded. nodes[0] is the root and has no function. A
 * parent precedes its children, which are linked by falling total weight. */
struct call_tree {
	struct call_node {
		uint32_t function, parent, first_child, next_sibling;
		uint32_t depth; /* 0 at nodes[0] */
		bool inlined;   /* into its caller, in every sample */
		struct amount self, total;
	} * nodes;
	uint32_t count;
};

enum call_tree_flag {
	CALL_TREE_STATES = 1 << 0,   /* add each activity's marker as a leaf, which then has the self time */
	CALL_TREE_INVERTED = 1 << 1, /* the root's children are the innermost functions, theirs the callers */
	CALL_TREE_BY_NAME = 1 << 2,  /* functions of one name are one node, whatever their module */
};

struct call_tree *call_tree_new(const struct profile *profile, const struct tally *tally, unsigned flags);
void call_tree_free(struct call_tree *tree);

/* The inverse of a top-down tree. A whole one can be many times the size; here a node that weighs less
 * than `least_weight` has no children. */
struct call_tree *call_tree_invert(const struct profile *profile, const struct call_tree *source,
                                   uint64_t least_weight);

/* The node after this one, depth first, skipping its children unless `enter`; PROFILE_NONE at the end. */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, bool enter);

/* As function_table_new, from a top-down tree, and with no state_weight. */
GArray *function_table_of_tree(const struct profile *profile, const struct call_tree *tree);

#endif
