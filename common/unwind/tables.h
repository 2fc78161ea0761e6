/* Finds a module's unwind data for an address, in whichever table has it. */
#ifndef SELFPROF_UNWIND_TABLES_H
#define SELFPROF_UNWIND_TABLES_H

#include "common/unwind/go_table.h"
#include "common/unwind/modules.h"

/* What a module has besides a searchable .eh_frame. Looked for when an address is first missing from that. */
struct other_tables {
	size_t size; /* of the mapping that this starts, which also holds the indexes and .debug_frame */
	struct go_table go;
	struct eh_frame eh_frame, debug_frame;
};

/* Signals must be blocked. */
enum cfi_result tables_find_elsewhere(const struct address_space *space, struct module *module,
                                      uintptr_t address, struct cfi *cfi);

static inline enum cfi_result tables_find(const struct address_space *space, struct module *module,
                                          uintptr_t address, struct cfi *cfi)
{
	enum cfi_result found = eh_frame_find(space, &module->eh_frame, address, cfi);

	return likely(found != CFI_NONE) ? found : tables_find_elsewhere(space, module, address, cfi);
}

/* The module's .eh_frame, with the index that was made for it if it came with none. */
static inline const struct eh_frame *tables_eh_frame(const struct module *module)
{
	const struct other_tables *others = load_acquire(module->other_tables);

	return others && others->eh_frame.count ? &others->eh_frame : &module->eh_frame;
}

/* For a module that no walk can still be in. */
void tables_release(struct module *module);

#endif
