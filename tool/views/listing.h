/* What the listings of `selfprof annotate` share: one function's samples, and how a row looks. */
#ifndef SELFPROF_TOOL_LISTING_H
#define SELFPROF_TOOL_LISTING_H

#include "profile/source_files.h"
#include "profile/view.h"

/* A function of up to this many lines or instructions is listed whole. */
#define WHOLE_LISTING_ROWS 200

struct annotation {
	const struct view *view;
	const struct tally *tally;
	const struct function_row *row;
	struct symbols_module *module; /* the function's */
	struct source_files *sources;
	uint64_t built_ns; /* when the module was built, or a time after that */
	unsigned context;  /* rows shown on each side of a sampled one, in a long listing */
};

/* The samples at one line or one instruction. */
struct spot {
	uint64_t key;
	uint32_t location, frame; /* the first that was seen there */
	struct amount self, total;
};

/* Groups the function's frames. Equal keys are one spot. */
typedef uint64_t spot_key(const struct location *location, const struct profile_frame *frame, void *data);

/* An array of struct spot, by key. A sample counts once in a spot's total, however often it recurs
 * there. With `inlined_is_self`, time in code that was inlined into the function is its own. */
GArray *spots_new(const struct annotation *annotation, spot_key *key_of, void *data, bool inlined_is_self);

void print_column_titles(const char *rest);
/* Starts a row, with blank columns for a NULL `spot`; print_row_end finishes it. */
void print_row_start(const struct annotation *annotation, const struct spot *spot);
void print_row_end(void);
void print_gap(void);

/* Returns false, having printed nothing, where no sample has a line. */
bool print_lines(const struct annotation *annotation);
bool print_instructions(const struct annotation *annotation, GError **error);

#endif
