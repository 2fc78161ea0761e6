/* Stacks as viewers draw them: a tree of source lines, with inlined frames expanded and each sample's
 * state as its leaf. It holds only what the samples given to it reach. */
#ifndef SELFPROF_TOOL_SITES_H
#define SELFPROF_TOOL_SITES_H

#include "profile/profile.h"

struct site_tree {
	const struct profile *profile;

	/* A line of a function. Instructions of one line are one site. */
	struct site {
		uint32_t function, line;
		uint32_t file; /* or PROFILE_NONE */
	} * sites;

	struct site_file {
		const char *path, *raw_path;
	} * files;

	/* nodes[0] is the root and has no site. A parent precedes its children. */
	struct site_node {
		uint32_t parent, site;
		bool inlined;
	} * nodes;

	/* Those that the sites use; site.function is an index into this. A state's marker is here once for
	 * each activity, since one system call can be several kinds of wait. */
	struct site_function {
		uint32_t index; /* in the profile */
		uint8_t tone;
	} * functions;

	uint32_t site_count, file_count, node_count, function_count;

	uint32_t *node_of_stack, *site_of_frame, *site_of_activity, *function_index;
	uint8_t *tones;
	GHashTable *node_index, *site_index, *place_index, *file_index;
	GArray *path;
};

struct site_tree *site_tree_new(const struct profile *profile);
void site_tree_free(struct site_tree *tree);

/* The node at which a sample ends, added if it is new. */
uint32_t site_tree_add(struct site_tree *tree, const struct profile_sample *sample);

static inline const struct function *site_tree_function(const struct site_tree *tree, uint32_t index)
{
	return &tree->profile->functions[tree->functions[index].index];
}

#endif
