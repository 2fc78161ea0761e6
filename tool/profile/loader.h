/* What the files that build a profile share. Views need none of it. */
#ifndef SELFPROF_TOOL_LOADER_H
#define SELFPROF_TOOL_LOADER_H

#include "base/containers.h"
#include "dump/dump.h"
#include "profile/profile.h"

/* The tables that keep each entry of the profile unique. */
struct profile_index {
	GStringChunk *strings;
	GHashTable *modules, *functions, *locations, *markers, *stacks, *label_sets, *activities;
	bool no_inline;
};

/* One dump on its way into the profile. */
struct merge {
	struct profile *profile;
	const struct dump *dump;
	uint32_t process;
	int64_t shift_ns; /* added to the dump's times, gives the profile's */
};

static inline uint64_t merge_time(const struct merge *merge, uint64_t time_ns)
{
	return MAX((int64_t)(time_ns + merge->shift_ns), 0);
}

/* tables.c */
struct profile *profile_new(const struct profile_options *options);
const char *profile_text(struct profile *profile, const char *bytes); /* made safe, and kept once */
void profile_add_sentence(struct profile *profile, GPtrArray *list, const char *bytes);
uint32_t profile_module(struct profile *profile, const struct dump_module *module); /* NULL: no file */
uint32_t profile_location(struct profile *profile, uint32_t module, uint64_t offset,
                          const struct symbols_location *symbols);
uint32_t profile_label_set(struct profile *profile, const struct dump_labels *labels);

/* activity.c */
uint16_t profile_activity(struct profile *profile, const struct dump_sample *sample, uint32_t machine,
                          uint32_t stack);

/* samples.c: `threads` maps the dump's indexes to the profile's. */
void merge_samples(const struct merge *merge, const uint32_t *threads);
void profile_sort_samples(struct profile *profile);

/* processes.c */
struct process_joiner;
struct process_joiner *joiner_new(void);
bool joiner_has(const struct process_joiner *joiner, const struct dump *dump);
/* Sets merge->process, and returns the map of threads, to be freed. An image's dumps come in order. */
uint32_t *joiner_add(struct process_joiner *joiner, struct merge *merge);
/* Settles how each thread ended, and frees the joiner. */
void joiner_finish(struct process_joiner *joiner, struct profile *profile);

#endif
