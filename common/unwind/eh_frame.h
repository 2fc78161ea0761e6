/* Finds and runs a function's program in .eh_frame or .debug_frame. A pure function of the bytes it is given,
 * which may be damaged: nothing outside them is read. */
#ifndef SELFPROF_UNWIND_EH_FRAME_H
#define SELFPROF_UNWIND_EH_FRAME_H

#include "common/base/arch.h"
#include "common/unwind/space.h"

struct eh_frame {
	uintptr_t start, end;            /* readable memory that holds the entries */
	uintptr_t index;                 /* sorted pairs of 32-bit offsets: of a function, and of its entry */
	uintptr_t code_base, entry_base; /* what they are from */
	uintptr_t bias;                  /* of the addresses in .debug_frame */
	uint32_t count;
	bool is_debug;      /* then the entries are a copy in this process, whatever the space */
	bool has_own_index; /* likewise */
};

/* Reads .eh_frame_hdr; leaves `count` 0 if it has no usable table. */
void eh_frame_open(const struct address_space *space, struct eh_frame *table, uintptr_t header,
                   uintptr_t start, uintptr_t end);

/* The bytes that the index of a section may need: no entry is under 16. */
static inline size_t eh_frame_index_room(size_t section_size)
{
	return section_size / 16 * 8;
}

/* Fills in the index and `count` of a table that starts at its first entry, with the functions in a range. */
void eh_frame_make_index(const struct address_space *space, struct eh_frame *table, uintptr_t low,
                         uintptr_t high);

enum cfa_kind {
	CFA_REGISTER,  /* a register plus an offset */
	CFA_REALIGNED, /* the word there, plus `cfa_addend`, as in frames that realign the stack */
	CFA_EXPRESSION,
};

enum saved_kind {
	SAVED_SAME,
	SAVED_UNDEFINED,
	SAVED_AT_CFA, /* in memory, at the CFA plus `number` */
	SAVED_AT_FP,  /* in memory, at the frame pointer plus `number` */
	SAVED_AT_SP,
	SAVED_IN_REGISTER,
	SAVED_EXPRESSION,
};

/* How to get from the registers at one address to the caller's. */
struct cfi_row {
	uint8_t cfa_kind, cfa_register;
	uint8_t kind[ARCH_REGISTERS];
	int32_t cfa_offset, cfa_addend;
	int32_t number[ARCH_REGISTERS];
};

static inline bool row_has_expression(const struct cfi_row *row)
{
	for (int i = 0; i < ARCH_REGISTERS; i++)
		if (row->kind[i] == SAVED_EXPRESSION)
			return true;
	return row->cfa_kind == CFA_EXPRESSION;
}

/* Where a program toggles the signing of the return address, up to the row. `count` may exceed the room. */
struct cfi_toggles {
	size_t count;
	uintptr_t at[ARCH_HAS_LINK_REGISTER ? 32 : 1];
};

struct cfi {
	uintptr_t function_start, function_end;
	uintptr_t row_start, row_end; /* the row holds at least here */
	bool signal_frame;
	bool switches_stack; /* so the row is of no use: see go_table.h */
	struct cfi_toggles toggles;
	struct cfi_row row;
};

enum cfi_result {
	CFI_NONE,     /* no function covers the address */
	CFI_FOUND,    /* the row may still hold expressions */
	CFI_TOO_HARD, /* one does, but its program uses something that is not understood here */
};

enum cfi_result eh_frame_find(const struct address_space *space, const struct eh_frame *table,
                              uintptr_t address, struct cfi *cfi);

#endif
