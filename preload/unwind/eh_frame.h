/* Finds and runs a function's .eh_frame program. A pure function of the bytes it is given, which may
 * be damaged: nothing outside them is read. */
#ifndef SELFPROF_UNWIND_EH_FRAME_H
#define SELFPROF_UNWIND_EH_FRAME_H

#include "base/arch.h"

struct eh_frame {
	uintptr_t start, end; /* readable memory that holds .eh_frame_hdr and .eh_frame */
	uintptr_t index;      /* .eh_frame_hdr's sorted table: pairs of 32-bit offsets from `header` */
	uintptr_t header;
	size_t count;
};

/* Reads .eh_frame_hdr; leaves `count` 0 if it has no usable table. */
void eh_frame_open(struct eh_frame *table, uintptr_t header, uintptr_t start, uintptr_t end);

enum cfa_kind {
	CFA_REGISTER,  /* a register plus an offset */
	CFA_REALIGNED, /* read from the frame pointer plus an offset, as GCC does in realigned frames */
	CFA_EXPRESSION,
};

enum saved_kind {
	SAVED_SAME,
	SAVED_UNDEFINED,
	SAVED_AT_CFA, /* in memory, at the CFA plus `number` */
	SAVED_AT_FP,  /* in memory, at the frame pointer plus `number` */
	SAVED_IN_REGISTER,
	SAVED_EXPRESSION,
};

/* How to get from the registers at one address to the caller's. */
struct cfi_row {
	uint8_t cfa_kind, cfa_register;
	int32_t cfa_offset;
	uint8_t kind[ARCH_REGISTERS];
	int32_t number[ARCH_REGISTERS];
};

/* Where a program toggles the signing of the return address, up to the row. `count` may exceed the room. */
struct cfi_toggles {
	size_t count;
	uintptr_t at[ARCH_HAS_LINK_REGISTER ? 32 : 1];
};

struct cfi {
	uintptr_t function_start, function_end;
	uintptr_t row_start, row_end; /* the row holds at least here */
	bool signal_frame;
	struct cfi_toggles toggles;
	struct cfi_row row;
};

enum cfi_result {
	CFI_NONE,     /* no function covers the address */
	CFI_FOUND,    /* the row may still hold expressions */
	CFI_TOO_HARD, /* one does, but its program uses something that is not understood here */
};

enum cfi_result eh_frame_find(const struct eh_frame *table, uintptr_t address, struct cfi *cfi);

#endif
