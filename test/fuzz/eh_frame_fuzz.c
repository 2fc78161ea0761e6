/* The input is .eh_frame_hdr followed by .eh_frame. Nothing outside it may be read. */
#include "common/unwind/stepper.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uintptr_t start = (uintptr_t)data, stack[64] = {0};
	struct eh_frame table;

	eh_frame_open(&own_space, &table, start, start, start + size);
	for (size_t row = 0; row < table.count && row < 4; row++) {
		int32_t function;

		memcpy(&function, (const char *)table.index + 8 * row, sizeof function);
		for (int offset = -1; offset < 200; offset += 1 + offset / 2) {
			struct registers registers = {.known = ALL_REGISTERS};
			struct memory memory;
			struct cfi cfi;

			if (eh_frame_find(&own_space, &table, start + function + offset, &cfi) != CFI_FOUND)
				continue;
			registers.value[ARCH_SP] = registers.value[ARCH_FP] = (uintptr_t)&stack[32];
			memory_start(&memory, &own_space,
			             (struct stack_range){(uintptr_t)stack, (uintptr_t)(stack + 64)},
			             registers.value[ARCH_SP]);
			step_by_row(&registers, &cfi.row, &memory);
		}
	}
	return 0;
}
