/* What the files that build a profile share. Views need none of it. */
#ifndef SELFPROF_TOOL_LOADING_H
#define SELFPROF_TOOL_LOADING_H

#include "base/containers.h"
#include "dump/dump.h"
#include "profile/profile.h"

/* The tables that keep each entry of the profile unique. */
struct profile_index {
	GStringChunk *strings;
	GHashTable *modules, *functions, *locations, *markers, *stacks, *label_sets, *activities;
	GHashTable *signatures; /* a linkage name -> its parameters */
	bool no_inline;
};

/* One dump on its way into the profile. */
struct merge {
	struct profile *profile;
	const struct dump *dump;
	uint32_t process;
	int64_t shift_ns; /* added to the dump's times, gives the profile's */
	struct lock_evidence *locks;
	struct heap_ledger *heap;
};

static inline uint64_t merge_time(const struct merge *merge, uint64_t time_ns)
{
	return MAX((int64_t)(time_ns + merge->shift_ns), 0);
}

/* profile_tables.c */
struct profile *profile_new(const struct profile_options *options);
const char *profile_text(struct profile *profile, const char *bytes); /* made safe, and kept once */
void profile_add_sentence(struct profile *profile, GPtrArray *list, const char *bytes);
uint32_t profile_module(struct profile *profile, const struct dump_module *module); /* NULL: no file */
uint32_t profile_location(struct profile *profile, uint32_t module, uint64_t offset,
                          const struct symbols_location *symbols);
/* For a frame that is not native. */
uint32_t profile_named_location(struct profile *profile, const struct dump *dump,
                                const struct dump_frame *frame);
uint32_t profile_label_set(struct profile *profile, const struct dump_labels *labels);
/* A sample with no time or weight, whose stack is a marker of that name. */
struct profile_sample profile_placeholder(struct profile *profile, const char *name, uint32_t thread);

/* activity.c */
uint16_t profile_activity(struct profile *profile, const struct dump_sample *sample, uint32_t machine,
                          uint32_t stack);

/* load_samples.c: `threads` maps the dump's indexes to the profile's. */
void merge_samples(const struct merge *merge, const uint32_t *threads);
void totals_add_sample(struct event_totals *totals, const struct profile_sample *sample, bool phase);

/* unsampled.c: once all dumps are in, and before the samples are sorted. */
void profile_add_unsampled(struct profile *profile);

/* titles.c: the second once all dumps are in. */
void merge_titles(const struct merge *merge);
void profile_settle_titles(struct profile *profile);

/* process_images.c */
struct process_joiner;
struct process_joiner *joiner_new(void);
bool joiner_has(const struct process_joiner *joiner, const struct dump *dump);
/* Sets merge->process, and returns the map of threads, to be freed. An image's dumps come in order. */
uint32_t *joiner_add(struct process_joiner *joiner, struct merge *merge);
/* Settles how each thread ended, and frees the joiner. */
void joiner_finish(struct process_joiner *joiner, struct profile *profile);

#endif
