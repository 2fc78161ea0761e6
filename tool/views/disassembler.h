/* Decodes x86-64 and aarch64 instructions, whichever machine this is. */
#ifndef SELFPROF_TOOL_DISASSEMBLER_H
#define SELFPROF_TOOL_DISASSEMBLER_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct disassembler;

struct listed_instruction {
	uint64_t size;
	uint64_t target; /* of a direct call or jump, or 0 */
	char text[200];
};

/* `machine` is an ELF e_machine. */
struct disassembler *disassembler_new(unsigned machine, GError **error);
void disassembler_free(struct disassembler *disassembler);

bool disassemble(struct disassembler *disassembler, const uint8_t *code, size_t size, uint64_t address,
                 struct listed_instruction *instruction);

#endif
