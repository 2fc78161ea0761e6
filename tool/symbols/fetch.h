/* Downloads files by build id from the debuginfod servers in DEBUGINFOD_URLS. */
#ifndef SELFPROF_SYMBOLS_FETCH_H
#define SELFPROF_SYMBOLS_FETCH_H

#include "symbols/store.h"

enum fetch_kind { FETCH_EXECUTABLE, FETCH_DEBUG, FETCH_SOURCE };

/* NULL unless DEBUGINFOD_URLS names a server. The other functions accept that NULL. */
struct fetcher *fetcher_new(struct store *store);
void fetcher_free(struct fetcher *fetcher);

/* The path of the copy in debuginfod's cache, or NULL. `name` is the path of the source file that is
 * wanted, or of the module, for messages. The caller frees the result. */
char *fetcher_get(struct fetcher *fetcher, enum fetch_kind kind, const char *build_id, const char *name);

#endif
