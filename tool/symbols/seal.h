/* The seal: the names of a dump's addresses, kept in the dump. docs/symbols.md specifies it. */
#ifndef SELFPROF_SYMBOLS_SEAL_H
#define SELFPROF_SYMBOLS_SEAL_H

#include "symbols/store.h"

struct seal;
struct seal_builder;

enum seal_status { SEAL_GOOD, SEAL_DAMAGED, SEAL_NEWER };

/* Checks the magic, version and checksum only. */
enum seal_status seal_check(const void *bytes, size_t size);

/* NULL, with the reason in `status`, unless all of it is sound. `bytes` is not needed afterwards. */
struct seal *seal_open(struct store *store, const void *bytes, size_t size, enum seal_status *status);
void seal_close(struct seal *seal);

/* What the seal has for the address, if its quality is above `floor`; otherwise NULL. */
const struct symbols_location *seal_find(struct seal *seal, const char *module, uint64_t offset,
                                         enum symbols_quality floor);

struct seal_builder *seal_builder_new(void);
/* `module` and the location's strings must be stored strings. An address may be added twice. */
void seal_builder_add(struct seal_builder *builder, const char *module, uint64_t offset,
                      const struct symbols_location *location);
/* Frees the builder. The same names give the same bytes; too many give NULL. */
GBytes *seal_builder_finish(struct seal_builder *builder);

#endif
