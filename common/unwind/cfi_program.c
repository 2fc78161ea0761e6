/* The call frame instructions of the DWARF standard, section 6.4.2. */
#include "common/unwind/cfi_program.h"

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

enum {
	EXPRESSION_DEREF = 0x06,
	EXPRESSION_PLUS_NUMBER = 0x23,
	EXPRESSION_REGISTER_PLUS = 0x70,
	EXPRESSION_FP_PLUS = EXPRESSION_REGISTER_PLUS + ARCH_FP
};

#define REMEMBERED_ROWS 4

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
static void set_cfa_expression(struct cfi_row *row, struct dwarf_cursor code, uintptr_t address)
{
	const uint8_t *bytes = (const uint8_t *)code.at;

	row->cfa_kind = CFA_EXPRESSION;
	if (!ARCH_HAS_LINK_REGISTER && code.end - code.at == 11 &&
	    memcmp(bytes, "\x77\x08\x80\x00\x3f\x1a", 6) == 0 &&
	    memcmp(bytes + 7, "\x2a\x33\x24\x22", 4) == 0 && (bytes[6] & 0xf0) == 0x30) {
		/* An x86-64 PLT entry of 16 bytes, which has pushed one word from a given offset on. */
		set_cfa(row, CFA_REGISTER, ARCH_SP, (address & 15) >= (bytes[6] & 15u) ? 16 : 8);
		return;
	}
	uint64_t column = take(&code, 1) - EXPRESSION_REGISTER_PLUS, offset = take_leb(&code, true);
	if (take(&code, 1) != EXPRESSION_DEREF ||
	    (code.at < code.end && take(&code, 1) != EXPRESSION_PLUS_NUMBER))
		return;
	uint64_t addend = code.at < code.end ? take_leb(&code, false) : 0;
	if (code.at == code.end && addend <= INT32_MAX) {
		set_cfa(row, CFA_REALIGNED, column, offset);
		row->cfa_addend = (int32_t)addend;
	}
}

static void save_expression(struct cfi_row *row, uint64_t column, struct dwarf_cursor code,
                            bool gives_address)
{
	bool from_fp = gives_address && take(&code, 1) == EXPRESSION_FP_PLUS;
	uint64_t offset = take_leb(&code, true);

	save(row, column, from_fp && !code.bad && code.at == code.end ? SAVED_AT_FP : SAVED_EXPRESSION,
	     offset);
}

/* Runs a program until it passes `address`. */
static bool run(struct dwarf_cursor in, const struct cie *cie, uintptr_t location, uintptr_t address,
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
			cfi->toggles.at[cfi->toggles.count++ % COUNT_OF(cfi->toggles.at)] =
				in.at + in.shift - 1;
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

/* The rules of glibc's lazy binder on aarch64 leave out the two words that the PLT pushed. It shows in a
 * return address that is saved above the CFA, in the caller's frame. */
static void include_push_of_plt(struct cfi_row *row)
{
	const int32_t pushed = 16;

	if (row->cfa_kind != CFA_REGISTER || row->kind[ARCH_RA] != SAVED_AT_CFA || row->number[ARCH_RA] != 8)
		return;
	row->cfa_offset += pushed;
	for (int i = 0; i < ARCH_REGISTERS; i++)
		if (row->kind[i] == SAVED_AT_CFA)
			row->number[i] -= pushed;
}

bool cfi_program_run(const struct cie *cie, struct dwarf_cursor program, uintptr_t address, struct cfi *cfi)
{
	static const struct cfi_row blank = {.cfa_kind = CFA_EXPRESSION};

	cfi->row = blank;
	cfi->row_start = cfi->function_start;
	cfi->row_end = cfi->function_end;
	if (!run(cie->program, cie, cfi->function_start, address, &blank, cfi))
		return false;
	struct cfi_row initial = cfi->row;
	if (!run(program, cie, cfi->function_start, address, &initial, cfi))
		return false;
	if (ARCH_HAS_LINK_REGISTER && !cie->signal_frame)
		include_push_of_plt(&cfi->row);
	return true;
}
