/* Runs a function's call frame program up to an address. */
#ifndef SELFPROF_UNWIND_CFI_PROGRAM_H
#define SELFPROF_UNWIND_CFI_PROGRAM_H

#include "common/unwind/dwarf_cursor.h"
#include "common/unwind/eh_frame.h"

struct cie {
	uint64_t code_factor, data_factor;
	uint8_t pointer_encoding;
	bool has_augmentation, signal_frame;
	struct dwarf_cursor program;
};

/* Fills in the row of a `cfi` that has its function's range. False if the program is not understood. */
bool cfi_program_run(const struct cie *cie, struct dwarf_cursor program, uintptr_t address, struct cfi *cfi);

#endif
