/* Finds an instruction's line in a code object's table, which may be given in pieces. */
#ifndef SELFPROF_PYTHON_LINE_TABLE_H
#define SELFPROF_PYTHON_LINE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A piece that is not the last must be longer than this. */
#define LINE_ENTRY_MAX 32

struct line_search {
	bool in_pairs;       /* the table is of 3.10 */
	int64_t instruction; /* how many are still to be passed */
	int64_t line; /* starts as the function's first; stays the last one known, for code that has none */
	bool found;
};

/* Returns how many bytes were used. The next piece begins after those. */
size_t line_search_feed(struct line_search *search, const uint8_t *bytes, size_t size, bool is_last);

#endif
