/* The layouts are those of pcHeader, moduledata and _func in Go's runtime/symtab.go and runtime2.go. */
#include "common/unwind/go_table.h"

#define MAGIC_1_18 0xfffffff0u
#define MAGIC_1_20 0xfffffff1u
#define MODULE_DATA_TEXT_WORD 22
/* How far below its frame record the caller of a switch is looked for. */
#define LARGEST_CALLER 4096

enum { FLAG_TOP_FRAME = 1, FLAG_WRITES_SP = 2 };

struct go_header {
	uint32_t magic;
	uint8_t padding[2], quantum, pointer_size;
	uint64_t function_count, file_count, text, names, units, files, programs, functions;
};

struct go_index_entry {
	uint32_t start, function;
};

struct go_function {
	uint32_t start, name, arguments, defer_return, sp_program, rest[6];
};

static bool take_module_data(const struct address_space *space, struct go_table *table, uintptr_t data,
                             const uintptr_t words[2], uintptr_t segment_end)
{
	struct go_header header;
	uintptr_t at = words[0], text;

	if (!space->copy(space, &header, at, sizeof header) ||
	    (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) || header.pointer_size != sizeof at ||
	    !header.quantum || at + header.names != words[1] ||
	    !space->copy(space, &text, data + MODULE_DATA_TEXT_WORD * sizeof text, sizeof text) ||
	    (header.text && header.text != text))
		return false;
	*table = (struct go_table){.start = at,
	                           .end = segment_end,
	                           .text = text,
	                           .names = at + header.names,
	                           .programs = at + header.programs,
	                           .functions = at + header.functions,
	                           .count = header.function_count,
	                           .quantum = header.quantum,
	                           .flags_at = header.magic == MAGIC_1_18 ? 37 : 41};
	return true;
}

static uintptr_t end_of_segment(uintptr_t address, uintptr_t bias, const Elf64_Phdr *segments, int count)
{
	for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_R &&
		    address - bias - segment->p_vaddr < segment->p_filesz)
			return bias + segment->p_vaddr + segment->p_filesz;
	return 0;
}

/* The runtime's record starts with a pointer to the header, and one to the names that come right after it. */
void go_table_open(const struct address_space *space, struct go_table *table, uintptr_t bias,
                   const Elf64_Phdr *segments, int count)
{
	uintptr_t words[513];

	for (const Elf64_Phdr *segment = segments + count; segment-- > segments;) {
		uintptr_t at = round_up(bias + segment->p_vaddr, sizeof at),
			  end = bias + segment->p_vaddr + segment->p_filesz;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		for (; at < end && space->copy(space, words, at, least(sizeof words, end - at));
		     at += sizeof words - sizeof at) {
			for (size_t i = 0; i + 1 < least(sizeof words, end - at) / sizeof at; i++) {
				uintptr_t limit = words[i + 1] - words[i] - sizeof(struct go_header) < 64
				                          ? end_of_segment(words[i], bias, segments, count)
				                          : 0;

				if (limit &&
				    take_module_data(space, table, at + i * sizeof at, words + i, limit))
					return;
			}
		}
	}
}

static bool read_table(const struct address_space *space, const struct go_table *table, void *to,
                       uintptr_t from, size_t size)
{
	return from >= table->start && from < table->end && size <= table->end - from &&
	       space_read_table(space, to, from, size);
}

static bool take_number(const struct address_space *space, const struct go_table *table, uintptr_t *at,
                        uint32_t *number)
{
	uint8_t byte = 0x80;

	*number = 0;
	for (int shift = 0; byte & 0x80; shift += 7) {
		if (shift > 28 || !read_table(space, table, &byte, (*at)++, 1))
			return false;
		*number |= (uint32_t)(byte & 0x7f) << shift;
	}
	return true;
}

/* A program is pairs of numbers: how the frame's size changes, and for how many instructions that holds. */
static bool find_frame_size(const struct address_space *space, const struct go_table *table,
                            uintptr_t program, uintptr_t address, struct cfi *cfi, uint32_t *size)
{
	uint32_t change, length;

	*size = -1;
	for (cfi->row_end = cfi->function_start; cfi->row_end <= address;) {
		if (!take_number(space, table, &program, &change) || !change ||
		    !take_number(space, table, &program, &length))
			return false;
		*size += -(change & 1) ^ change >> 1;
		cfi->row_start = cfi->row_end;
		cfi->row_end += (uintptr_t)length * table->quantum;
	}
	return *size < 1 << 30;
}

/* What these run on the scheduler's stack has left the goroutine behind, which another thread may resume. */
static bool leaves_goroutine(const struct address_space *space, const struct go_table *table,
                             uintptr_t name_at)
{
	char name[sizeof "runtime.morestack"];

	return read_table(space, table, name, name_at, sizeof name) &&
	       (memcmp(name, "runtime.morestack", sizeof name) == 0 ||
	        memcmp(name, "runtime.mcall", sizeof "runtime.mcall") == 0);
}

static void describe_frame(struct cfi_row *row, int32_t size, bool by_frame_pointer)
{
	*row = (struct cfi_row){.cfa_kind = CFA_REGISTER,
	                        .cfa_register = by_frame_pointer ? ARCH_FP : ARCH_SP};
	row->cfa_offset = by_frame_pointer ? 16 : ARCH_HAS_LINK_REGISTER ? size : size + 8;
	/* Go's calls preserve no register. */
	for (int i = 0; i < ARCH_REGISTERS; i++)
		row->kind[i] = i == ARCH_SP || i == ARCH_FP || i == ARCH_RA ? SAVED_SAME : SAVED_UNDEFINED;
	if (size || !ARCH_HAS_LINK_REGISTER) {
		row->kind[ARCH_RA] = SAVED_AT_CFA;
		row->number[ARCH_RA] = ARCH_HAS_LINK_REGISTER ? -size : -8;
	}
	if (size) {
		row->kind[ARCH_FP] = SAVED_AT_CFA;
		row->number[ARCH_FP] = row->number[ARCH_RA] - 8;
	}
}

enum cfi_result go_table_find(const struct address_space *space, const struct go_table *table,
                              uintptr_t address, struct cfi *cfi)
{
	struct go_index_entry entries[2];
	struct go_function function;
	size_t row = 0;
	uint32_t size;

	if (!table->count || address < table->text)
		return CFI_NONE;
	for (size_t left = table->count, half; (half = left / 2); left -= half) {
		if (!read_table(space, table, entries, table->functions + (row + half) * sizeof *entries,
		                sizeof *entries))
			return CFI_NONE;
		row += table->text + entries[0].start <= address ? half : 0;
	}
	if (!read_table(space, table, entries, table->functions + row * sizeof *entries, sizeof entries) ||
	    !read_table(space, table, &function, table->functions + entries[0].function, sizeof function))
		return CFI_NONE;
	*cfi = (struct cfi){.function_start = table->text + entries[0].start,
	                    .function_end = table->text + entries[1].start};
	if (address < cfi->function_start || address >= cfi->function_end || !function.sp_program ||
	    !find_frame_size(space, table, table->programs + function.sp_program, address, cfi, &size))
		return CFI_NONE;

	uint8_t flags = ((const uint8_t *)&function)[table->flags_at];
	bool own_record = flags & FLAG_WRITES_SP && size && !ARCH_HAS_LINK_REGISTER;
	describe_frame(&cfi->row, (int32_t)size, own_record);
	if (flags & FLAG_TOP_FRAME ||
	    (flags & FLAG_WRITES_SP && leaves_goroutine(space, table, table->names + function.name)))
		cfi->row.kind[ARCH_RA] = SAVED_UNDEFINED;
	else
		cfi->switches_stack = flags & FLAG_WRITES_SP && !own_record;
	return CFI_FOUND;
}

/* The frame pointer is still the caller's. Below it is a return address that follows a call to this function,
 * in a function whose frame reaches from there exactly to that frame pointer. */
enum step step_by_go_switch(struct code_reader *reader, const struct go_table *table,
                            struct registers *registers, struct memory *memory)
{
	uintptr_t fp = registers->value[ARCH_FP], word, target;
	struct cfi own, caller;

	if (ARCH_HAS_LINK_REGISTER ||
	    go_table_find(reader->space, table, registers_address(registers), &own) != CFI_FOUND)
		return STEP_NO_RULE;
	if (!registers_know(registers, ARCH_FP))
		return STEP_NO_REGISTER;
	for (uintptr_t depth = 8; depth < LARGEST_CALLER && memory_word(memory, fp - depth, &word);
	     depth += 8) {
		if (go_table_find(reader->space, table, word - 1, &caller) == CFI_FOUND &&
		    (caller.row.cfa_register == ARCH_FP || (uintptr_t)caller.row.cfa_offset == depth + 8) &&
		    code_call_before(reader, word, &target) == ARCH_DIRECT_CALL &&
		    target == own.function_start) {
			registers->pc = word;
			registers->value[ARCH_SP] = fp - depth + 8;
			registers->known = 1u << ARCH_SP | 1u << ARCH_FP;
			registers->interrupted = false;
			return STEP_DONE;
		}
	}
	return STEP_NO_RULE;
}
