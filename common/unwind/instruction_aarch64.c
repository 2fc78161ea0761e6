/* The instructions of aarch64. */
#include "common/unwind/instruction.h"

#ifdef __aarch64__

static uint32_t bits(uint32_t word, int lowest, int count)
{
	return word >> lowest & ((1u << count) - 1);
}

static int32_t signed_bits(uint32_t word, int lowest, int count)
{
	return (int32_t)(word << (32 - lowest - count)) >> (32 - count);
}

/* In most places, number 31 is not the stack pointer. */
static unsigned or_zero(unsigned reg)
{
	return reg == 31 ? REGISTER_ZERO : reg;
}

static void clobber(struct instruction *out, unsigned reg)
{
	if (reg != 31)
		instruction_clobber(out, reg);
}

static void describe_branch(struct instruction *out, uint32_t word, uintptr_t address)
{
	unsigned through = bits(word, 5, 5);

	if ((word & 0x7c000000) == 0x14000000) {
		out->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		out->target = address + (intptr_t)signed_bits(word, 0, 26) * 4;
	} else if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000) { /* b.cond, cbz, tbz */
		out->flow = FLOW_BRANCH;
		out->target = address + (intptr_t)signed_bits(word, 5, bits(word, 25, 1) ? 14 : 19) * 4;
	} else if ((word & 0xfeff0000) == 0xd63f0000) {
		out->flow = FLOW_CALL;
	} else if ((word & 0xfeff0000) == 0xd61f0000) {
		out->flow = through == 17 ? FLOW_TAIL_CALL : FLOW_COMPUTED_JUMP; /* PLT stubs use x17 */
	} else if ((word & 0xffff0000) == 0xd65f0000) {
		out->flow = FLOW_RETURN;
		if (through != 31) /* which stands for x30, signed */
			instruction_add_move(out, MOVE_COPY, ARCH_RA, through, 0);
	} else if (word >> 24 == 0xd4 && (word & 0xffe0001f) != 0xd4000001) { /* a trap other than svc */
		out->flow = FLOW_STOP;
	}
	out->is_filler = word == 0xd503201f;
	if (out->flow == FLOW_CALL)
		instruction_clobber(out, ARCH_RA);
}

static void transfer(struct instruction *out, bool load, bool whole, unsigned reg, unsigned base,
                     int32_t offset)
{
	if (whole && !(load && reg == 31))
		instruction_add_move(out, load ? MOVE_LOAD : MOVE_STORE, or_zero(reg), base, offset);
	else if (load)
		clobber(out, reg);
}

static void describe_pair(struct instruction *out, uint32_t word)
{
	unsigned size = word >> 30, mode = bits(word, 23, 2), base = bits(word, 5, 5);
	bool vector = bits(word, 26, 1), load = bits(word, 22, 1);
	int32_t offset = signed_bits(word, 15, 7) * (vector          ? 4 << size
	                                             : size == 2     ? 8
	                                             : size && !load ? 16
	                                                             : 4);
	unsigned regs[] = {bits(word, 0, 5), bits(word, 10, 5)},
		 first = regs[0] == base; /* the base goes last */

	for (unsigned i = 0; i < 2 && !vector; i++)
		transfer(out, load, size == 2, regs[i ^ first], base,
		         (mode == 1 ? 0 : offset) + 8 * (int32_t)(i ^ first));
	if (mode & 1)
		instruction_add_move(out, MOVE_COPY, base, base, offset);
}

static void describe_single(struct instruction *out, uint32_t word)
{
	unsigned size = word >> 30, operation = bits(word, 22, 2), base = bits(word, 5, 5);
	bool scaled = bits(word, 24, 1), indexed = !scaled && bits(word, 21, 1);
	unsigned mode = scaled || indexed ? 0 : bits(word, 10, 2);
	int32_t offset = scaled ? (int32_t)(bits(word, 10, 12) << size) : signed_bits(word, 12, 9);

	if (!bits(word, 26, 1) && !(size == 3 && operation == 2)) /* not a vector, nor a prefetch */
		transfer(out, operation != 0, size == 3 && !indexed, bits(word, 0, 5), base,
		         mode == 1 ? 0 : offset);
	if (mode & 1)
		instruction_add_move(out, MOVE_COPY, base, base, offset);
}

/* ld1 and st1 of whole registers, which then advance their base: hand-written code saves d8 to d15 so. */
static void describe_structure(struct instruction *out, uint32_t word)
{
	static const uint8_t counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
	unsigned base = bits(word, 5, 5);

	if (bits(word, 16, 5) == 31 && !bits(word, 24, 1))
		instruction_add_move(out, MOVE_COPY, base, base,
		                     counts[bits(word, 12, 4)] * (8 << bits(word, 30, 1)));
	else
		instruction_clobber(out, base);
}

static void describe_data(struct instruction *out, uint32_t word)
{
	unsigned to = bits(word, 0, 5), from = bits(word, 5, 5), other = bits(word, 16, 5);
	int32_t sign = bits(word, 30, 1) ? -1 : 1;

	if ((word & 0xbf800000) == 0x91000000) { /* add and sub of a number */
		instruction_add_move(out, MOVE_COPY, to, from,
		                     sign * (int32_t)(bits(word, 10, 12) << 12 * bits(word, 22, 1)));
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0 && to != 31) { /* mov */
		instruction_add_move(out, MOVE_COPY, to, or_zero(other), 0);
	} else if ((word & 0x7fe00000) == 0x52800000 && to != 31) { /* movz */
		instruction_add_move(out, MOVE_COPY, to, REGISTER_ZERO, (int32_t)bits(word, 5, 16));
	} else if ((word & 0xbfe0fc00) == 0x8b206000 && to != other) { /* add and sub that may involve sp */
		instruction_add_move(out, MOVE_COPY, to, from, 0);
		instruction_add_move(out, MOVE_ADD, to, or_zero(other), sign);
	} else if ((word & 0x3fe00000) == 0x0b200000 ||
	           ((word & 0x1f800000) == 0x12000000 && bits(word, 29, 2) != 3)) {
		instruction_clobber(out, to);           /* the others that can write to sp */
	} else if ((word & 0x1fe00000) != 0x1a400000) { /* ccmp has flags where a register would be */
		clobber(out, to);
	}
}

void instruction_decode(const uint8_t *code, uintptr_t address, struct instruction *instruction)
{
	uint32_t word = arch_instruction(code, 0);

	*instruction = (struct instruction){.length = 4};
	if (word >> 16 == 0 || address % 4)
		instruction->flow = FLOW_STOP;
	else if ((word & 0x1c000000) == 0x14000000)
		describe_branch(instruction, word, address);
	else if ((word & 0x3a000000) == 0x28000000)
		describe_pair(instruction, word);
	else if ((word & 0x3a000000) == 0x38000000)
		describe_single(instruction, word);
	else if ((word & 0xbe800000) == 0x0c800000)
		describe_structure(instruction, word);
	else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
		describe_data(instruction, word);
	else if ((word & 0xffa0f800) == 0x04205000) /* addvl and addpl */
		instruction_clobber(instruction, bits(word, 0, 5));
}

#endif
