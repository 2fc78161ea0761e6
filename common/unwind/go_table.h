/* The table of functions that Go's runtime unwinds by, which no Go program is without. Go 1.18 and later. */
#ifndef SELFPROF_UNWIND_GO_TABLE_H
#define SELFPROF_UNWIND_GO_TABLE_H

#include "common/unwind/code.h"
#include "common/unwind/stepper.h"

struct go_table {
	uintptr_t start, end; /* readable memory that holds it */
	uintptr_t text, names, programs, functions;
	size_t count; /* 0 if there is no table */
	uint8_t quantum, flags_at;
};

/* Looks for it through the runtime's own pointer, which is in a module's data. */
void go_table_open(const struct address_space *space, struct go_table *table, uintptr_t bias,
                   const Elf64_Phdr *segments, int count);

enum cfi_result go_table_find(const struct address_space *space, const struct go_table *table,
                              uintptr_t address, struct cfi *cfi);

/* Steps out of a function for which go_table_find says `switches_stack`. */
enum step step_by_go_switch(struct code_reader *reader, const struct go_table *table,
                            struct registers *registers, struct memory *memory);

#endif
