/* The loaded objects that samples have landed in. Nothing is known of one until then. */
#ifndef SELFPROF_UNWIND_MODULES_H
#define SELFPROF_UNWIND_MODULES_H

#include <link.h>

#include "common/unwind/eh_frame.h"

#define MODULE_BITS 12
#define MODULE_SLOTS (1 << MODULE_BITS)
/* It lies between the halves of the table that the epochs use in turn. */
#define MODULE_INDEX_UNUSED (MODULE_SLOTS / 2)
#define BUILD_ID_MAX 32

/* Never changes once it has an index, but for `described`, `examined` and `other_tables`. */
struct module {
	uintptr_t start, end, bias;
	uintptr_t code_start, code_end; /* from the first executable segment to the last */
	uintptr_t entry;
	uint32_t id;           /* in dumps; unlike an index, never given out again */
	uint32_t described;    /* the dump writer's: the last dump that was told of it */
	uintptr_t identity_at; /* where the build id is, if in the first page */
	uint64_t identity;     /* its first bytes; otherwise a hash of the name */
	struct eh_frame eh_frame;
	const struct other_tables *other_tables; /* see tables.h */
	const char *path;
	uint8_t build_id[BUILD_ID_MAX];
	uint8_t build_id_size;
	bool permanent, has_go_note, is_loader, is_program;
	bool examined; /* for being an interpreter */
};

static inline bool module_has_code_before(const struct module *module, uintptr_t address)
{
	return address > module->code_start && address <= module->code_end;
}

/* Index 0 stands for code in no module, and is all zeros. */
extern struct module modules[MODULE_SLOTS];

/* Changes when indexes are given out anew, which voids whatever was remembered by index. */
extern uint32_t modules_epoch;

/* How many have been given an index so far. */
extern uint32_t modules_added;

/* Fills in what its ELF headers say, given its start, its bias and is_loader. */
bool modules_read_headers(const struct address_space *space, struct module *module);

/* The index of the module that holds an address. */
unsigned modules_find(uintptr_t address);

/* The same, when the module may be unloaded meanwhile. */
unsigned modules_find_while_unloading(uintptr_t address);

/* Whether the address is still in that module, rather than in another that has taken its place. */
bool modules_still_hold(unsigned index, uintptr_t address);

void modules_after_fork(void);

#endif
