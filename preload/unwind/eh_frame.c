/* The call frame information of the DWARF standard, section 6.4, in the form that the Linux Standard
 * Base gives it for .eh_frame. */
#include "unwind/eh_frame.h"

#include "base/util.h"

enum {
	POINTER_FORMAT = 0x0f,
	POINTER_BASE = 0x70,
	POINTER_PC_RELATIVE = 0x10,
	POINTER_UNSIGNED_4 = 0x03,
	POINTER_HEADER_RELATIVE_4 = 0x3b,
};

enum {
	OP_NOP = 0x00,
	OP_ADVANCE_1 = 0x02,
	OP_ADVANCE_2,
	OP_ADVANCE_4,
	OP_OFFSET_EXTENDED,
	OP_RESTORE_EXTENDED,
	OP_UNDEFINED,
	OP_SAME_VALUE,
	OP_REGISTER,
	OP_REMEMBER,
	OP_RECALL,
	OP_DEF_CFA,
	OP_DEF_CFA_REGISTER,
	OP_DEF_CFA_OFFSET,
	OP_DEF_CFA_EXPRESSION,
	OP_EXPRESSION,
	OP_OFFSET_EXTENDED_SF,
	OP_DEF_CFA_SF,
	OP_DEF_CFA_OFFSET_SF,
	OP_VAL_EXPRESSION = 0x16,
	OP_NEGATE_RA_STATE = 0x2d,
	OP_ARGS_SIZE,
	/* These three carry an operand in their low six bits. */
	OP_ADVANCE = 0x40,
	OP_OFFSET = 0x80,
	OP_RESTORE = 0xc0,
};

enum { EXPRESSION_DEREF = 0x06, EXPRESSION_FP_PLUS = 0x70 + ARCH_FP };

#define REMEMBERED_ROWS 4

struct cursor {
	uintptr_t at, end;
	bool bad;
};

struct cie {
	uint64_t code_factor, data_factor;
	uint8_t pointer_encoding;
	bool has_augmentation, signal_frame;
	struct cursor program;
};

static inline bool skip(struct cursor *in, uint64_t size)
{
	if (size > in->end - in->at) {
		in->at = in->end;
		in->bad = true;
		return false;
	}
	in->at += size;
	return true;
}

static inline uint64_t take(struct cursor *in, size_t size)
{
	uint64_t value = 0;
	const void *at = (const void *)in->at;

	if (skip(in, size) && at)
		memcpy(&value, at, size);
	return value;
}

/* Signed values come back in two's complement, so that all arithmetic on them wraps. */
static inline uint64_t take_leb(struct cursor *in, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;

	do {
		byte = take(in, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return is_signed && byte & 0x40 && shift < 64 ? value | ~(uint64_t)0 << shift : value;
}

static struct cursor take_block(struct cursor *in, uint64_t size)
{
	struct cursor block = {.at = in->at};

	block.bad = !skip(in, size);
	block.end = in->at;
	return block;
}

static uint64_t take_pointer(struct cursor *in, uint8_t encoding)
{
	uint64_t base = (encoding & POINTER_BASE) == POINTER_PC_RELATIVE ? in->at : 0;

	in->bad |= (encoding & POINTER_BASE) > POINTER_PC_RELATIVE;
	switch (encoding & POINTER_FORMAT) {
	case 0x0b:
		return base + (int32_t)take(in, 4);
	case 0x03:
		return base + take(in, 4);
	case 0x00:
	case 0x04:
	case 0x0c:
		return base + take(in, 8);
	case 0x02:
		return base + take(in, 2);
	case 0x0a:
		return base + (int16_t)take(in, 2);
	case 0x01:
	case 0x09:
		return base + take_leb(in, encoding & 8);
	default:
		in->bad = true;
		return 0;
	}
}

void eh_frame_open(struct eh_frame *table, uintptr_t header, uintptr_t start, uintptr_t end)
{
	struct cursor in = {header, end, false};

	*table = (struct eh_frame){.start = start, .end = end, .header = header};
	if (header < start || header >= end || take(&in, 1) != 1)
		return;
	uint8_t pointer_encoding = take(&in, 1), count_encoding = take(&in, 1), index_encoding = take(&in, 1);
	take_pointer(&in, pointer_encoding);
	uint64_t count = take(&in, 4);
	if (in.bad || count_encoding != POINTER_UNSIGNED_4 || index_encoding != POINTER_HEADER_RELATIVE_4 ||
	    count > (end - in.at) / 8)
		return;
	table->index = in.at;
	table->count = count;
}

static uintptr_t index_entry(const struct eh_frame *table, size_t row, size_t column)
{
	int32_t offset;

	memcpy(&offset, (const void *)(table->index + 8 * row + 4 * column), sizeof offset);
	return table->header + offset;
}

/* The last row that starts at or before the address, or the first row. */
static size_t search(const struct eh_frame *table, uintptr_t address)
{
	size_t row = 0;

	for (size_t left = table->count, half; (half = left / 2); left -= half) {
		/* The table is large and cold, so fetch both of the next candidates while this one arrives.
		 */
		__builtin_prefetch((const void *)(table->index + 8 * (row + half / 2)));
		__builtin_prefetch((const void *)(table->index + 8 * (row + half + half / 2)));
		row += index_entry(table, row + half, 0) <= address ? half : 0;
	}
	return row;
}

/* A CIE or FDE, after its length. */
static struct cursor open_entry(const struct eh_frame *table, uintptr_t at)
{
	struct cursor in = {at, table->end, false};

	if (at < table->start || at >= table->end)
		return (struct cursor){.bad = true};
	return take_block(&in, take(&in, 4));
}

static bool read_cie(const struct eh_frame *table, uintptr_t at, struct cie *cie)
{
	struct cursor in = open_entry(table, at);
	uint64_t id = take(&in, 4), version = take(&in, 1);
	struct cursor letters = in;

	while (take(&in, 1)) {
	}
	*cie = (struct cie){.code_factor = take_leb(&in, false)};
	cie->data_factor = take_leb(&in, true);
	if (id != 0 || (version != 1 && version != 3) || take_leb(&in, false) != ARCH_RA)
		return false;

	struct cursor data = {0};
	for (uint64_t letter; (letter = take(&letters, 1));) {
		if (letter == 'z') {
			cie->has_augmentation = true;
			data = take_block(&in, take_leb(&in, false));
		} else if (letter == 'R') {
			cie->pointer_encoding = take(&data, 1);
		} else if (letter == 'P') {
			take_pointer(&data, take(&data, 1) & POINTER_FORMAT);
		} else if (letter == 'L') {
			take(&data, 1);
		} else if (letter == 'S') {
			cie->signal_frame = true;
		} else if (letter != 'B' && letter != 'G') { /* aarch64's signing key and tagged frames */
			return false;
		}
	}
	cie->program = in;
	return !in.bad && !data.bad;
}

static inline void save(struct cfi_row *row, uint64_t column, enum saved_kind kind, uint64_t number)
{
	if (column >= ARCH_REGISTERS) /* vector registers play no part in a walk */
		return;
	row->kind[column] = (int64_t)number == (int32_t)number ? kind : SAVED_EXPRESSION;
	row->number[column] = (int32_t)number;
}

static inline void set_cfa(struct cfi_row *row, enum cfa_kind kind, uint64_t column, uint64_t offset)
{
	row->cfa_kind = column < ARCH_REGISTERS && (int64_t)offset == (int32_t)offset ? kind : CFA_EXPRESSION;
	row->cfa_register = column < ARCH_REGISTERS ? column : 0;
	row->cfa_offset = (int32_t)offset;
}

/* Two expressions are common enough to be known by sight. The rest are libunwind's. */
static void set_cfa_expression(struct cfi_row *row, struct cursor code, uintptr_t address)
{
	const uint8_t *bytes = (const uint8_t *)code.at;

	row->cfa_kind = CFA_EXPRESSION;
	if (!ARCH_HAS_LINK_REGISTER && code.end - code.at == 11 &&
	    memcmp(bytes, "\x77\x08\x80\x00\x3f\x1a", 6) == 0 &&
	    memcmp(bytes + 7, "\x2a\x33\x24\x22", 4) == 0 && (bytes[6] & 0xf0) == 0x30) {
		/* An x86-64 PLT entry of 16 bytes, which has pushed one word from a given offset on. */
		set_cfa(row, CFA_REGISTER, ARCH_SP, (address & 15) >= (bytes[6] & 15u) ? 16 : 8);
	} else if (take(&code, 1) == EXPRESSION_FP_PLUS) {
		uint64_t offset = take_leb(&code, true);

		if (take(&code, 1) == EXPRESSION_DEREF && code.at == code.end)
			set_cfa(row, CFA_REALIGNED, ARCH_FP, offset);
	}
}

static void save_expression(struct cfi_row *row, uint64_t column, struct cursor code, bool gives_address)
{
	bool from_fp = gives_address && take(&code, 1) == EXPRESSION_FP_PLUS;
	uint64_t offset = take_leb(&code, true);

	save(row, column, from_fp && !code.bad && code.at == code.end ? SAVED_AT_FP : SAVED_EXPRESSION,
	     offset);
}

/* Runs a program until it passes `address`. */
static bool run(struct cursor in, const struct cie *cie, uintptr_t location, uintptr_t address,
                const struct cfi_row *initial, struct cfi *cfi)
{
	struct cfi_row *row = &cfi->row;
	struct cfi_row remembered[REMEMBERED_ROWS];
	int depth = 0;

	while (in.at < in.end && location <= address) {
		uint8_t byte = take(&in, 1), op = byte & 0xc0 ? byte & 0xc0 : byte;
		uint64_t column = byte & 0x3f;

		cfi->row_start = most(cfi->row_start, location);
		switch (op) {
		case OP_NOP:
			break;
		case OP_NEGATE_RA_STATE: /* every return address is stripped, signed or not */
			if (!ARCH_HAS_LINK_REGISTER)
				return false;
			cfi->toggles.at[cfi->toggles.count++ % COUNT_OF(cfi->toggles.at)] = in.at - 1;
			break;
		case OP_ADVANCE:
			location += column * cie->code_factor;
			break;
		case OP_ADVANCE_1:
			location += take(&in, 1) * cie->code_factor;
			break;
		case OP_ADVANCE_2:
			location += take(&in, 2) * cie->code_factor;
			break;
		case OP_ADVANCE_4:
			location += take(&in, 4) * cie->code_factor;
			break;
		case OP_OFFSET_EXTENDED:
		case OP_OFFSET_EXTENDED_SF:
			column = take_leb(&in, false);
			__attribute__((fallthrough));
		case OP_OFFSET:
			save(row, column, SAVED_AT_CFA,
			     take_leb(&in, op == OP_OFFSET_EXTENDED_SF) * cie->data_factor);
			break;
		case OP_RESTORE_EXTENDED:
			column = take_leb(&in, false);
			__attribute__((fallthrough));
		case OP_RESTORE:
			if (column < ARCH_REGISTERS)
				save(row, column, initial->kind[column], initial->number[column]);
			break;
		case OP_UNDEFINED:
		case OP_SAME_VALUE:
			save(row, take_leb(&in, false), op == OP_UNDEFINED ? SAVED_UNDEFINED : SAVED_SAME, 0);
			break;
		case OP_REGISTER: {
			column = take_leb(&in, false);
			uint64_t other = take_leb(&in, false);
			save(row, column, other < ARCH_REGISTERS ? SAVED_IN_REGISTER : SAVED_UNDEFINED,
			     other);
			break;
		}
		case OP_REMEMBER:
			if (depth == REMEMBERED_ROWS)
				return false;
			remembered[depth++] = *row;
			break;
		case OP_RECALL:
			if (depth == 0)
				return false;
			*row = remembered[--depth];
			break;
		case OP_DEF_CFA:
			column = take_leb(&in, false);
			set_cfa(row, CFA_REGISTER, column, take_leb(&in, false));
			break;
		case OP_DEF_CFA_SF:
			column = take_leb(&in, false);
			set_cfa(row, CFA_REGISTER, column, take_leb(&in, true) * cie->data_factor);
			break;
		case OP_DEF_CFA_REGISTER:
			set_cfa(row, CFA_REGISTER, take_leb(&in, false), row->cfa_offset);
			break;
		case OP_DEF_CFA_OFFSET:
			set_cfa(row, row->cfa_kind, row->cfa_register, take_leb(&in, false));
			break;
		case OP_DEF_CFA_OFFSET_SF:
			set_cfa(row, row->cfa_kind, row->cfa_register,
			        take_leb(&in, true) * cie->data_factor);
			break;
		case OP_DEF_CFA_EXPRESSION:
			set_cfa_expression(row, take_block(&in, take_leb(&in, false)), address);
			if (row->cfa_kind == CFA_REGISTER) { /* it depends on the address */
				cfi->row_start = address;
				cfi->row_end = address + 1;
			}
			break;
		case OP_EXPRESSION:
		case OP_VAL_EXPRESSION:
			column = take_leb(&in, false);
			save_expression(row, column, take_block(&in, take_leb(&in, false)),
			                op == OP_EXPRESSION);
			break;
		case OP_ARGS_SIZE:
			take_leb(&in, false);
			break;
		default:
			return false;
		}
	}
	if (location > address)
		cfi->row_end = least(cfi->row_end, location);
	else
		cfi->row_start = most(cfi->row_start, location);
	return !in.bad;
}

enum cfi_result eh_frame_find(const struct eh_frame *table, uintptr_t address, struct cfi *cfi)
{
	static const struct cfi_row blank = {.cfa_kind = CFA_EXPRESSION};
	struct cie cie;

	if (!table->count)
		return CFI_NONE;
	size_t row = search(table, address);
	cfi->function_start = cfi->function_end = index_entry(table, row, 0);
	cfi->signal_frame = false;
	cfi->toggles.count = 0;
	if (address < cfi->function_start)
		return CFI_NONE;

	struct cursor in = open_entry(table, index_entry(table, row, 1));
	uintptr_t after_length = in.at;
	if (!read_cie(table, after_length - take(&in, 4), &cie))
		return CFI_TOO_HARD;
	cfi->signal_frame = cie.signal_frame;
	cfi->function_start = take_pointer(&in, cie.pointer_encoding);
	cfi->function_end = cfi->function_start + take_pointer(&in, cie.pointer_encoding & POINTER_FORMAT);
	if (cie.has_augmentation)
		skip(&in, take_leb(&in, false));
	if (in.bad)
		return CFI_TOO_HARD;
	if (address < cfi->function_start || address >= cfi->function_end)
		return CFI_NONE;

	cfi->row = blank;
	cfi->row_start = cfi->function_start;
	cfi->row_end = cfi->function_end;
	if (!run(cie.program, &cie, cfi->function_start, address, &blank, cfi))
		return CFI_TOO_HARD;
	struct cfi_row initial = cfi->row;
	return run(in, &cie, cfi->function_start, address, &initial, cfi) ? CFI_FOUND : CFI_TOO_HARD;
}
