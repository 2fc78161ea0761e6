/* An address space, as a walk needs it: a way to read it, its modules, and what has been learned of its code.
 */
#ifndef SELFPROF_UNWIND_SPACE_H
#define SELFPROF_UNWIND_SPACE_H

#include <string.h>

#include "common/base/cache.h"

struct module;
struct row_cache;

enum code_answer { CODE_NO, CODE_PERHAPS, CODE_YES };

struct address_space {
	/* Fails, and never faults, where there is no memory. */
	bool (*copy)(const struct address_space *space, void *to, uintptr_t from, size_t size);
	/* These two are as modules_find and modules_still_hold. */
	unsigned (*find_module)(const struct address_space *space, uintptr_t address);
	bool (*still_holds)(const struct address_space *space, unsigned index, uintptr_t address);
	/* Whether an address that is in no module can be run. Unless `may_ask`, by what is known already. */
	enum code_answer (*is_code)(const struct address_space *space, uintptr_t address, bool may_ask);
	struct module *modules;
	const uint32_t *epoch;
	struct cache_entry (*rules)[2]; /* as large as rule_cache; this and the next start as zeros */
	struct row_cache *rows;
	bool plain_tables; /* a module's unwind data is in this process, and stays there during a walk */
};

extern const struct address_space own_space;

/* The same, for when a library may be unmapped at any moment: all of it is read through the kernel. */
extern const struct address_space own_space_unloading;

/* Reads from a module's unwind data, within bounds that the caller has checked. */
__attribute__((no_sanitize_address)) static inline bool
space_read_table(const struct address_space *space, void *to, uintptr_t from, size_t size)
{
	if (unlikely(!space->plain_tables))
		return space->copy(space, to, from, size);
	memcpy(to, (const void *)from, size);
	return true;
}

#endif
