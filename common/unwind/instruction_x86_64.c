/* The instructions of x86-64, up to AVX-512. */
#include "common/unwind/instruction.h"

#ifdef __x86_64__

#define LONGEST 15
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

/* What follows each opcode:
 *   .  nothing              m  ModRM                   x  no such opcode      p  it is a prefix
 *   b  1 byte               B  ModRM and 1 byte        w  2 bytes             e  3 bytes
 *   z  2 or 4 bytes         Z  ModRM and 2 or 4        d  4 bytes             D  ModRM and 4 bytes
 *   v  2, 4 or 8 bytes      a  an address              t  ModRM, and a number if it is TEST */
static const char one_byte_shapes[] = "mmmmbzxxmmmmbzxx"
				      "mmmmbzxxmmmmbzxx"
				      "mmmmbzpxmmmmbzpx"
				      "mmmmbzpxmmmmbzpx"
				      "pppppppppppppppp"
				      "................"
				      "xxxmppppzZbB...."
				      "bbbbbbbbbbbbbbbb"
				      "BZxBmmmmmmmmmmmm"
				      "..........x....."
				      "aaaa....bz......"
				      "bbbbbbbbvvvvvvvv"
				      "BBw.xxBZe.w..bx."
				      "mmmmxxx.mmmmmmmm"
				      "bbbbbbbbddxb...."
				      "p.pp..tt......mm";
static const char two_byte_shapes[] = "mmmmx.....xxxm.B"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmxxxxmmmmmmmm"
				      "......x.xxxxxxxx"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "BBBBmmm.mmmmmmmm"
				      "dddddddddddddddd"
				      "mmmmmmmmmmmmmmmm"
				      "...mBmmm...mBmmm"
				      "mmmmmmmmmxBmmmmm"
				      "mmBmBBBm........"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmx";

static const uint8_t dwarf_numbers[16] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

struct parts {
	unsigned map, opcode, rex;
	bool vector, short_operand, short_address, segment;
	unsigned extension; /* of the opcode, in ModRM */
	unsigned reg;
	bool in_memory, pc_relative;
	unsigned rm; /* the operand, or the base of its address where that is a base and a displacement */
	int32_t displacement;
	int64_t number;
};

static int64_t take_number(const uint8_t **at, unsigned size)
{
	uint64_t value = 0;

	for (unsigned i = 0; i < size; i++)
		value |= (uint64_t) * (*at)++ << 8 * i;
	return size ? (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size) : 0;
}

static const uint8_t *take_opcode(const uint8_t *at, struct parts *parts)
{
	for (const uint8_t *end = at + LONGEST; at < end && one_byte_shapes[*at] == 'p'; at++) {
		parts->rex = *at >> 4 == 4 ? *at : 0;
		parts->short_operand |= *at == 0x66;
		parts->short_address |= *at == 0x67;
		parts->segment |= *at == 0x64 || *at == 0x65;
	}
	parts->vector = *at == 0xc5 || *at == 0xc4 || *at == 0x62 || (*at == 0x8f && (at[1] & 0x1f) >= 8);
	if (parts->vector) {
		parts->map = *at == 0xc5 ? 1 : at[1] & (*at == 0x62 ? 7 : 0x1f);
		at += *at == 0xc5 ? 2 : *at == 0x62 ? 4 : 3;
	} else if (*at == 0x0f) {
		parts->map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
		at += parts->map == 1 ? 1 : 2;
	}
	parts->opcode = *at;
	return at + 1;
}

static char shape_of(const struct parts *parts)
{
	if (parts->map == 0)
		return (char)(parts->vector ? 'x' : one_byte_shapes[parts->opcode]);
	if (parts->map == 1)
		return two_byte_shapes[parts->opcode];
	return (char)(parts->map <= 10 ? "..mBxmmxBmD"[parts->map] : 'x');
}

static void take_modrm(const uint8_t **at, struct parts *parts)
{
	unsigned modrm = *(*at)++, mode = modrm >> 6, base = modrm & 7;
	bool plain = !parts->segment && !parts->short_address;

	parts->extension = modrm >> 3 & 7;
	parts->reg = dwarf_numbers[parts->extension | (parts->rex & REX_R ? 8 : 0)];
	parts->in_memory = mode != 3;
	parts->pc_relative = mode == 0 && base == 5;
	if (parts->in_memory && base == 4) {
		unsigned sib = *(*at)++;

		base = sib & 7;
		plain &= (sib >> 3 & 7) == 4 && !(parts->rex & REX_X);
	}
	bool no_base = mode == 0 && base == 5;
	parts->rm = parts->in_memory && (no_base || !plain)
	                    ? REGISTER_UNKNOWN
	                    : dwarf_numbers[base | (parts->rex & REX_B ? 8 : 0)];
	parts->displacement = (int32_t)take_number(at, mode == 1 ? 1 : mode == 2 || no_base ? 4 : 0);
}

static unsigned number_size(char shape, const struct parts *parts)
{
	unsigned usual = parts->short_operand && !(parts->rex & REX_W) ? 2 : 4;

	switch (shape) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
	case 'D':
		return 4;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return parts->rex & REX_W ? 8 : usual;
	case 'a':
		return parts->short_address ? 4 : 8;
	case 't':
		return parts->extension > 1 ? 0 : parts->opcode & 1 ? usual : 1;
	default:
		return 0;
	}
}

static void push(struct instruction *out, unsigned reg)
{
	instruction_add_move(out, MOVE_STORE, reg, ARCH_SP, -8);
	instruction_add_move(out, MOVE_COPY, ARCH_SP, ARCH_SP, -8);
}

static void pop(struct instruction *out, unsigned reg)
{
	instruction_add_move(out, MOVE_COPY, ARCH_SP, ARCH_SP, 8);
	if (reg != REGISTER_UNKNOWN)
		instruction_add_move(out, MOVE_LOAD, reg, ARCH_SP, -8);
}

static void clobber_operand(struct instruction *out, const struct parts *parts)
{
	if (!parts->in_memory)
		instruction_clobber(out, parts->rm);
}

static void set_number(struct instruction *out, unsigned reg, const struct parts *parts)
{
	bool fits = !parts->short_operand && parts->number >= 0 && parts->number <= INT32_MAX;

	instruction_add_move(out, MOVE_COPY, reg, fits ? REGISTER_ZERO : REGISTER_UNKNOWN,
	                     (int32_t)parts->number);
}

/* ADD, OR, ADC, SBB, AND, SUB, XOR and CMP, in that order, between a register and ModRM's operand. */
static void describe_arithmetic(struct instruction *out, const struct parts *parts)
{
	unsigned operation = parts->opcode >> 3;
	bool to_reg = parts->opcode & 2;

	if (operation == 7 || (parts->in_memory && !to_reg))
		return;
	if (parts->rex & REX_W && !parts->in_memory && (operation == 0 || operation == 5))
		instruction_add_move(out, MOVE_ADD, to_reg ? parts->reg : parts->rm,
		                     to_reg ? parts->rm : parts->reg, operation ? -1 : 1);
	else
		instruction_clobber(out, to_reg ? parts->reg : parts->rm);
}

static void describe_with_number(struct instruction *out, const struct parts *parts, unsigned operation,
                                 unsigned reg)
{
	if (parts->rex & REX_W && (operation == 0 || operation == 5))
		instruction_add_move(out, MOVE_COPY, reg, reg,
		                     (int32_t)(operation ? -parts->number : parts->number));
	else if (operation != 7)
		instruction_clobber(out, reg);
}

static void describe_group_ff(struct instruction *out, const struct parts *parts, uintptr_t next)
{
	if (parts->extension < 2) {
		clobber_operand(out, parts);
	} else if (parts->extension == 2) {
		out->flow = FLOW_CALL;
	} else if (parts->extension == 4) {
		out->flow = parts->pc_relative ? FLOW_TAIL_CALL : FLOW_COMPUTED_JUMP;
		out->target = parts->pc_relative ? next + parts->displacement : 0;
	} else if (parts->extension == 6) {
		push(out, parts->in_memory ? REGISTER_UNKNOWN : parts->rm);
	} else {
		out->flow = FLOW_STOP;
	}
}

static void go_to(struct instruction *out, enum flow flow, uintptr_t target)
{
	out->flow = flow;
	out->target = target;
}

static void describe_one_byte(struct instruction *out, const struct parts *parts, uintptr_t next)
{
	unsigned in_opcode = dwarf_numbers[(parts->opcode & 7) | (parts->rex & REX_B ? 8 : 0)];
	bool wide = parts->rex & REX_W;

	switch (parts->opcode) {
	case 0x00 ... 0x3f:
		/* Zeros are what lies past the end of code; compilers have no use for `add %al, (%rax)`. */
		if (parts->opcode == 0 && out->length == 2 && parts->in_memory && !parts->rm && !parts->reg)
			out->flow = FLOW_STOP;
		else if ((parts->opcode & 5) == 1)
			describe_arithmetic(out, parts);
		else if ((parts->opcode & 7) == 5)
			describe_with_number(out, parts, parts->opcode >> 3, 0);
		break;
	case 0x50 ... 0x57:
		push(out, in_opcode);
		break;
	case 0x58 ... 0x5f:
		pop(out, in_opcode);
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(out, REGISTER_UNKNOWN);
		break;
	case 0x8f:
	case 0x9d:
		pop(out, parts->opcode == 0x8f && !parts->in_memory ? parts->rm : REGISTER_UNKNOWN);
		break;
	case 0x63:
	case 0x69:
	case 0x6b:
		instruction_clobber(out, parts->reg);
		break;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		go_to(out, FLOW_BRANCH, next + parts->number);
		break;
	case 0x81:
	case 0x83:
		if (!parts->in_memory)
			describe_with_number(out, parts, parts->extension, parts->rm);
		break;
	case 0x87:
		instruction_clobber(out, parts->reg);
		clobber_operand(out, parts);
		break;
	case 0x89:
		if (parts->in_memory && wide)
			instruction_add_move(out, MOVE_STORE, parts->reg, parts->rm, parts->displacement);
		else if (!parts->in_memory)
			instruction_add_move(out, MOVE_COPY, parts->rm, wide ? parts->reg : REGISTER_UNKNOWN,
			                     0);
		break;
	case 0x8b:
	case 0x8d:
		instruction_add_move(out, parts->opcode == 0x8b && parts->in_memory ? MOVE_LOAD : MOVE_COPY,
		                     parts->reg, wide ? parts->rm : REGISTER_UNKNOWN, parts->displacement);
		break;
	case 0x90:
		out->is_filler = true;
		break;
	case 0xb8 ... 0xbf:
		set_number(out, in_opcode, parts);
		break;
	case 0xc7:
		if (!parts->in_memory && !parts->extension)
			set_number(out, parts->rm, parts);
		break;
	case 0xc1:
	case 0xd1:
	case 0xd3:
		clobber_operand(out, parts);
		break;
	case 0xf7:
		if (parts->extension == 2 || parts->extension == 3)
			clobber_operand(out, parts);
		break;
	case 0xc2:
	case 0xc3:
		out->flow = FLOW_RETURN;
		break;
	case 0xc8: /* enter */
		push(out, ARCH_FP);
		out->moves[1] = (struct move){MOVE_COPY, ARCH_FP, ARCH_SP, -8};
		instruction_add_move(out, MOVE_COPY, ARCH_SP, ARCH_FP, -(int32_t)(parts->number & 0xffff));
		break;
	case 0xc9: /* leave */
		instruction_add_move(out, MOVE_COPY, ARCH_SP, ARCH_FP, 0);
		pop(out, ARCH_FP);
		break;
	case 0xca ... 0xcc:
	case 0xcf:
	case 0xf4:
		out->flow = FLOW_STOP;
		break;
	case 0xe8:
		if (parts->number)
			go_to(out, FLOW_CALL, next + parts->number);
		else /* a way to learn one's own address */
			push(out, REGISTER_UNKNOWN);
		break;
	case 0xe9:
	case 0xeb:
		go_to(out, FLOW_JUMP, next + parts->number);
		break;
	case 0xff:
		describe_group_ff(out, parts, next);
		break;
	default:
		break;
	}
}

static void describe_two_byte(struct instruction *out, const struct parts *parts, uintptr_t next)
{
	switch (parts->opcode) {
	case 0x1f:
		out->is_filler = true;
		break;
	case 0x80 ... 0x8f:
		go_to(out, FLOW_BRANCH, next + parts->number);
		break;
	case 0x40 ... 0x4f:
	case 0xaf:
	case 0xb6 ... 0xb8:
	case 0xbc ... 0xbf:
		instruction_clobber(out, parts->reg);
		break;
	default:
		break;
	}
}

void instruction_decode(const uint8_t *code, uintptr_t address, struct instruction *instruction)
{
	uint8_t padded[3 * ARCH_CODE_WINDOW] = {0}; /* an overlong instruction runs into the zeros */
	struct parts parts = {0};

	memcpy(padded, code, ARCH_CODE_WINDOW);
	const uint8_t *at = take_opcode(padded, &parts);
	char shape = shape_of(&parts);
	if (shape == 'm' || shape == 't' || (shape >= 'A' && shape <= 'Z'))
		take_modrm(&at, &parts);
	parts.number = take_number(&at, number_size(shape, &parts));

	*instruction = (struct instruction){.length = at - padded};
	if (shape == 'x' || shape == 'p' || instruction->length > LONGEST)
		instruction->flow = FLOW_STOP;
	else if (parts.map == 0)
		describe_one_byte(instruction, &parts, address + instruction->length);
	else if (parts.map == 1 && !parts.vector)
		describe_two_byte(instruction, &parts, address + instruction->length);
}

#endif
