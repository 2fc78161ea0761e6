/* The parts of the html export. web/data.js reads what they write. */
#ifndef SELFPROF_TOOL_PAGE_H
#define SELFPROF_TOOL_PAGE_H

#include "formats/sites.h"
#include "profile/view.h"
#include <jansson.h>

struct page {
	const struct view *view;
	struct site_tree *tree; /* of every sample */

	/* The page counts time in ticks, and samples that differ in nothing else share a row. */
	uint64_t origin_ns, tick_ns;
	uint32_t ticks;

	struct wait_places *places;
	json_t *wait_places; /* an array of texts, which page_columns fills */
};

/* All up to the body, with a policy that allows only this script and this style. */
void page_write_head(const char *title, const char *script, const char *style, FILE *out);

/* The numbers, deflated. */
GByteArray *page_columns(const struct page *page);

/* The names, the trust lines and all else that is not a column. */
json_t *page_description(const struct page *page);

/* Pairs of a place where threads wait for locks, and the chief of those with where it was held. */
json_t *page_holders(const struct page *page);

/* For each of the tree's files: its path, and its text around the sampled lines. */
json_t *page_excerpts(const struct page *page);

#endif
