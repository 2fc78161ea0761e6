/* Owns what lookups hand out: strings, locations and warnings. */
#ifndef SELFPROF_SYMBOLS_STORE_H
#define SELFPROF_SYMBOLS_STORE_H

#include "symbols/symbols.h"
#include <glib.h>

/* Inlining deeper than this loses its innermost frames. */
#define LOCATION_MAX_FRAMES 256

struct store {
	GStringChunk *strings;
	GPtrArray *locations;
	GPtrArray *warnings;
};

void store_init(struct store *store);
void store_clear(struct store *store);

/* The one copy of `text`, cut at NAME_MAX_BYTES. NULL stays NULL. */
const char *store_string(struct store *store, const char *text);
/* The same, and frees `text`. */
const char *store_take(struct store *store, char *text);
/* With its frames zeroed. */
struct symbols_location *store_location(struct store *store, enum symbols_quality quality, uint32_t count);
/* A location of one frame that has only a name, which must be a stored string. */
struct symbols_location *store_named(struct store *store, enum symbols_quality quality, const char *name,
                                     uint64_t start, uint64_t end);
void store_warn(struct store *store, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
