/* Runs a path on symbols: each value is kept in terms of the registers and the memory at the path's start, so
 * the result holds whenever the code gets there.
 *
 * Little has to be understood. A function gives its caller the stack pointer and the saved registers back by
 * plain moves, so whatever else it does to them on the way is overwritten. For the same reason calls are
 * passed over: code that takes its stack pointer from a register after a call knows that the callee leaves it
 * be. */
#include "common/unwind/effects.h"

#define MOST_STORES 40
#define RETURN_ADDRESS_SIZE (ARCH_HAS_LINK_REGISTER ? 0 : 8)
#define RESTORED (ARCH_CALLEE_SAVED | (uint32_t)ARCH_HAS_LINK_REGISTER << ARCH_RA)

/* The register `root`; after each of `loads`, the word at that plus `at`; and then plus `offset`. Values that
 * are not understood have REGISTER_UNKNOWN for a root, and a serial number in at[0]. */
struct term {
	uint8_t root, loads;
	int32_t at[2], offset;
};

struct machine {
	struct term registers[ARCH_REGISTERS + 1];
	struct stored_term {
		struct term address, value;
	} stores[MOST_STORES];
	unsigned store_count;
	int32_t serial;
};

static bool same_base(const struct term *a, const struct term *b)
{
	return a->root == b->root && a->loads == b->loads && a->at[0] == b->at[0] && a->at[1] == b->at[1];
}

static bool same_term(const struct term *a, const struct term *b)
{
	return same_base(a, b) && a->offset == b->offset;
}

static bool is_from(const struct term *term, unsigned reg)
{
	return term->root == reg && !term->loads;
}

static struct term plus(struct term term, int64_t number)
{
	term.offset = (int32_t)(term.offset + number);
	return term;
}

static struct term unknown(struct machine *machine)
{
	return (struct term){.root = REGISTER_UNKNOWN, .at[0] = ++machine->serial};
}

static struct term value_of(struct machine *machine, unsigned reg)
{
	return reg == REGISTER_UNKNOWN ? unknown(machine) : machine->registers[reg];
}

static struct stored_term *find_store(struct machine *machine, const struct term *address)
{
	for (unsigned i = 0; i < machine->store_count; i++)
		if (same_term(&machine->stores[i].address, address))
			return &machine->stores[i];
	return NULL;
}

static struct term load(struct machine *machine, struct term address)
{
	const struct stored_term *stored = find_store(machine, &address);

	if (stored)
		return stored->value;
	if (address.root >= ARCH_REGISTERS || address.loads == COUNT_OF(address.at))
		return unknown(machine);
	address.at[address.loads++] = address.offset;
	address.offset = 0;
	return address;
}

/* Only the stack matters. A prologue's stores come first, so it is locals that find no room. */
static void store(struct machine *machine, struct term address, struct term value)
{
	struct stored_term *stored = find_store(machine, &address);

	if (!stored && machine->store_count < MOST_STORES &&
	    (is_from(&address, ARCH_SP) || same_base(&address, &machine->registers[ARCH_SP])))
		stored = &machine->stores[machine->store_count++];
	if (stored)
		*stored = (struct stored_term){address, value};
}

static void apply(struct machine *machine, const struct instruction *instruction)
{
	for (const struct move *move = instruction->moves;
	     move < instruction->moves + instruction->move_count; move++) {
		struct term other = value_of(machine, move->other),
			    *reg = &machine->registers[least(move->reg, REGISTER_ZERO)];

		if (move->kind == MOVE_STORE)
			store(machine, plus(other, move->number), value_of(machine, move->reg));
		else if (move->kind == MOVE_LOAD)
			*reg = load(machine, plus(other, move->number));
		else if (move->kind == MOVE_COPY)
			*reg = plus(other, move->number);
		else if (is_from(&other, REGISTER_ZERO))
			*reg = plus(*reg, (int64_t)other.offset * move->number);
		else
			*reg = unknown(machine);
	}
}

static void begin(struct machine *machine)
{
	for (unsigned i = 0; i <= REGISTER_ZERO; i++)
		machine->registers[i] = (struct term){.root = i};
	machine->store_count = machine->serial = 0;
}

static void set_saved(struct cfi_row *row, int column, enum saved_kind kind, int64_t number)
{
	row->kind[column] = kind;
	row->number[column] = (int32_t)number;
}

/* Says where a register's final value comes from, in a row's words. */
static void describe_final(struct cfi_row *row, int column, struct term value, const struct term *cfa)
{
	set_saved(row, column, SAVED_UNDEFINED, 0);
	if (value.root >= ARCH_REGISTERS || value.offset)
		return;
	if (!value.loads) {
		set_saved(row, column, value.root == column ? SAVED_SAME : SAVED_IN_REGISTER, value.root);
		return;
	}
	int32_t offset = value.at[--value.loads];
	value.at[value.loads] = 0;
	if (same_base(&value, cfa))
		set_saved(row, column, SAVED_AT_CFA, (int64_t)offset - cfa->offset);
	else if (is_from(&value, ARCH_FP) || is_from(&value, ARCH_SP))
		set_saved(row, column, value.root == ARCH_FP ? SAVED_AT_FP : SAVED_AT_SP, offset);
}

static bool row_at_return(struct machine *machine, struct cfi_row *row)
{
	struct term sp = machine->registers[ARCH_SP], cfa = plus(sp, RETURN_ADDRESS_SIZE);

	/* Code that drops its caller's arguments moves the return address over them first, as V8's does. */
	if (!ARCH_HAS_LINK_REGISTER && cfa.root == REGISTER_UNKNOWN) {
		struct term moved = load(machine, sp), in_record = {.root = ARCH_FP, .offset = 8};
		struct term original = load(machine, in_record);

		if (same_term(&moved, &original)) {
			sp = in_record;
			cfa = plus(sp, RETURN_ADDRESS_SIZE);
		}
	}
	if (cfa.root >= ARCH_REGISTERS || cfa.loads > 1 || (is_from(&sp, ARCH_SP) && sp.offset < 0))
		return false;
	*row = (struct cfi_row){.cfa_kind = cfa.loads ? CFA_REALIGNED : CFA_REGISTER,
	                        .cfa_register = cfa.root,
	                        .cfa_offset = cfa.loads ? cfa.at[0] : cfa.offset,
	                        .cfa_addend = cfa.loads ? cfa.offset : 0};
	if (!ARCH_HAS_LINK_REGISTER)
		machine->registers[ARCH_RA] = load(machine, sp);
	for (int i = 0; i < ARCH_REGISTERS; i++)
		if (i != ARCH_SP)
			describe_final(row, i, machine->registers[i], &cfa);
	return row->kind[ARCH_RA] != SAVED_UNDEFINED;
}

/* A call that the path passed, or that comes right before it. */
struct passed_call {
	struct term sp;
	uintptr_t end;
};

__attribute__((noinline)) static bool is_sure_to_return(struct code_reader *reader, uintptr_t end)
{
	struct path_search search;
	struct instruction next;
	uintptr_t target;

	if (code_call_before(reader, end, &target) == ARCH_DIRECT_CALL) {
		path_search_start(&search, reader, code_past_stub(reader, target), 0);
		search.avoid_calls = true;
		return path_search_next(&search);
	}
	const uint8_t *code = code_at(reader, end);
	if (!code)
		return false;
	instruction_decode(code, end, &next);
	return !next.is_filler;
}

/* The function after a call that never returns finds its own return address where that call put one. So a
 * path that has strayed into it returns with the stack pointer that it had at the call, which real code
 * seldom does: it would have made the call with no frame, and with the stack misaligned. */
bool effects_row_from_exit(const struct path_search *path, bool after_call, struct cfi_row *row,
                           bool *doubtful)
{
	struct path_cursor cursor = path_begin(path);
	struct instruction instruction;
	struct machine machine;
	struct passed_call calls[8];
	unsigned call_count = 0;

	begin(&machine);
	if (after_call) {
		calls[call_count++] = (struct passed_call){machine.registers[ARCH_SP], path->start};
		machine.registers[ARCH_RA] = unknown(&machine);
	}
	while (path_step(path, &cursor, &instruction)) {
		apply(&machine, &instruction);
		if (instruction.flow != FLOW_CALL)
			continue;
		/* Of the calls at one height, the last is the one that could have ended a function. */
		unsigned at = 0;
		while (at < call_count && !same_term(&calls[at].sp, &machine.registers[ARCH_SP]))
			at++;
		if (at == COUNT_OF(calls))
			return false;
		calls[at] = (struct passed_call){machine.registers[ARCH_SP], cursor.at};
		call_count = most(call_count, at + 1);
	}
	if (!cursor.ended || !row_at_return(&machine, row))
		return false;
	*doubtful = false;
	for (unsigned i = 0; i < call_count; i++)
		if (same_term(&calls[i].sp, &machine.registers[ARCH_SP]))
			*doubtful = !is_sure_to_return(path->reader, calls[i].end);
	return true;
}

/* Finds what still knows the stack pointer that the function was entered with. */
static bool find_cfa(const struct machine *machine, struct cfi_row *row)
{
	const struct term *sp = &machine->registers[ARCH_SP];

	for (int turn = -2; turn < ARCH_REGISTERS; turn++) {
		int reg = turn == -2 ? ARCH_SP : turn == -1 ? ARCH_FP : turn;

		if ((turn < 0 || ARCH_CALLEE_SAVED >> reg & 1) &&
		    is_from(&machine->registers[reg], ARCH_SP)) {
			row->cfa_register = reg;
			row->cfa_offset =
				(int32_t)(RETURN_ADDRESS_SIZE - (int64_t)machine->registers[reg].offset);
			return true;
		}
	}
	for (const struct stored_term *stored = machine->stores;
	     stored < machine->stores + machine->store_count; stored++) {
		if (same_base(&stored->address, sp) && is_from(&stored->value, ARCH_SP)) {
			row->cfa_kind = CFA_REALIGNED;
			row->cfa_register = ARCH_SP;
			row->cfa_offset = (int32_t)((int64_t)stored->address.offset - sp->offset);
			row->cfa_addend = (int32_t)(RETURN_ADDRESS_SIZE - (int64_t)stored->value.offset);
			return true;
		}
	}
	return false;
}

static void find_saved(const struct machine *machine, struct cfi_row *row, int column)
{
	const struct term original = {.root = column}, *sp = &machine->registers[ARCH_SP];

	set_saved(row, column,
	          same_term(&machine->registers[column], &original) ? SAVED_SAME : SAVED_UNDEFINED, 0);
	for (const struct stored_term *stored = machine->stores;
	     stored < machine->stores + machine->store_count; stored++) {
		bool popped = same_base(&stored->address, sp) && stored->address.offset < sp->offset;

		if (RESTORED >> column & 1 && same_term(&stored->value, &original) &&
		    is_from(&stored->address, ARCH_SP) && !(popped && row->kind[column] == SAVED_SAME)) {
			set_saved(row, column, SAVED_AT_CFA,
			          (int64_t)stored->address.offset - RETURN_ADDRESS_SIZE);
			return;
		}
	}
}

bool effects_row_from_entry(const struct path_search *path, struct cfi_row *row)
{
	struct path_cursor cursor = path_begin(path);
	struct instruction instruction;
	struct machine machine;

	begin(&machine);
	while (path_step(path, &cursor, &instruction))
		apply(&machine, &instruction);
	*row = (struct cfi_row){.cfa_kind = CFA_REGISTER};
	if (!cursor.ended || !find_cfa(&machine, row))
		return false;
	for (int i = 0; i < ARCH_REGISTERS; i++)
		if (i != ARCH_SP)
			find_saved(&machine, row, i);
	if (!ARCH_HAS_LINK_REGISTER)
		set_saved(row, ARCH_RA, SAVED_AT_CFA, -RETURN_ADDRESS_SIZE);
	return row->kind[ARCH_RA] != SAVED_UNDEFINED;
}
