/* The entries of the DWARF standard's .debug_frame, and of the form that the Linux Standard Base gives them
 * in .eh_frame. */
#include "common/unwind/eh_frame.h"

#include "common/unwind/cfi_program.h"

#define DEBUG_CIE_ID 0xffffffff

/* Room for a function's entries, where the table cannot be read in place. */
struct excerpt {
	const struct address_space *space;
	uint8_t cie[256], fde[4096];
};

struct index_row {
	int32_t function, entry;
};

void eh_frame_open(const struct address_space *space, struct eh_frame *table, uintptr_t header,
                   uintptr_t start, uintptr_t end)
{
	uint8_t copy[24];
	size_t size = least(sizeof copy, end - header);
	struct dwarf_cursor in = {(uintptr_t)copy, (uintptr_t)copy + size, header - (uintptr_t)copy, false};

	*table = (struct eh_frame){.start = start, .end = end, .code_base = header, .entry_base = header};
	if (header < start || header >= end || !space_read_table(space, copy, header, size) ||
	    take(&in, 1) != 1)
		return;
	uint8_t pointer_encoding = take(&in, 1), count_encoding = take(&in, 1), index_encoding = take(&in, 1);
	take_pointer(&in, pointer_encoding);
	uint64_t count = take(&in, 4);
	if (in.bad || count_encoding != POINTER_UNSIGNED_4 || index_encoding != POINTER_HEADER_RELATIVE_4 ||
	    count > (end - (in.at + in.shift)) / sizeof(struct index_row))
		return;
	table->index = in.at + in.shift;
	table->count = count;
}

static inline struct index_row index_row(const struct eh_frame *table, const struct excerpt *excerpt,
                                         size_t number)
{
	uintptr_t at = table->index + number * sizeof(struct index_row);
	struct index_row row, copy;

	if (excerpt && !table->has_own_index)
		return excerpt->space->copy(excerpt->space, &copy, at, sizeof copy) ? copy
		                                                                    : (struct index_row){0};
	memcpy(&row, (const void *)at, sizeof row);
	return row;
}

/* The last row that starts at or before the address, or the first row. */
static inline struct index_row search(const struct eh_frame *table, const struct excerpt *excerpt,
                                      uintptr_t address)
{
	size_t row = 0;

	for (size_t left = table->count, half; (half = left / 2); left -= half) {
		/* The table is large and cold, so fetch both next candidates while this one arrives. */
		__builtin_prefetch((const void *)(table->index + 8 * (row + half / 2)));
		__builtin_prefetch((const void *)(table->index + 8 * (row + half + half / 2)));
		row += table->code_base + index_row(table, excerpt, row + half).function <= address ? half
		                                                                                    : 0;
	}
	return index_row(table, excerpt, row);
}

/* A CIE or FDE, after its length. */
static inline struct dwarf_cursor open_entry(const struct eh_frame *table, struct excerpt *excerpt,
                                             bool is_cie, uintptr_t at)
{
	struct dwarf_cursor in = {at, table->end, 0, false};

	if (at < table->start || at >= table->end)
		return (struct dwarf_cursor){.bad = true};
	if (excerpt && !table->is_debug) {
		uint8_t *copy = is_cie ? excerpt->cie : excerpt->fde;
		size_t size = least(is_cie ? sizeof excerpt->cie : sizeof excerpt->fde, table->end - at);

		if (!excerpt->space->copy(excerpt->space, copy, at, size))
			return (struct dwarf_cursor){.bad = true};
		in = (struct dwarf_cursor){(uintptr_t)copy, (uintptr_t)copy + size, at - (uintptr_t)copy,
		                           false};
	}
	return take_block(&in, take(&in, 4));
}

static bool read_cie(const struct eh_frame *table, struct dwarf_cursor in, struct cie *cie)
{
	uint64_t id = take(&in, 4), version = take(&in, 1);
	struct dwarf_cursor letters = in;

	while (take(&in, 1)) {
	}
	if (version == 4 && take(&in, 2) != sizeof(uintptr_t)) /* the size of an address, and no segments */
		return false;
	*cie = (struct cie){.code_factor = take_leb(&in, false)};
	cie->data_factor = take_leb(&in, true);
	if (id != (table->is_debug ? DEBUG_CIE_ID : 0) || version < 1 || version > 4 ||
	    take_leb(&in, false) != ARCH_RA)
		return false;

	struct dwarf_cursor data = {0};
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

/* Reads a function's entry up to its program, which is returned. */
__attribute__((always_inline)) static inline struct dwarf_cursor read_fde(const struct eh_frame *table,
                                                                          struct excerpt *excerpt,
                                                                          uintptr_t at, struct cie *cie,
                                                                          struct cfi *cfi)
{
	struct dwarf_cursor in = open_entry(table, excerpt, false, at);
	uint64_t link = take(&in, 4);

	if (!read_cie(table,
	              open_entry(table, excerpt, true, table->is_debug ? table->start + link : at + 4 - link),
	              cie))
		return (struct dwarf_cursor){.bad = true};
	cfi->signal_frame = cie->signal_frame;
	cfi->function_start = table->bias + take_pointer(&in, cie->pointer_encoding);
	cfi->function_end = cfi->function_start + take_pointer(&in, cie->pointer_encoding & POINTER_FORMAT);
	if (cie->has_augmentation)
		skip(&in, take_leb(&in, false));
	return in;
}

__attribute__((always_inline)) static inline enum cfi_result
find(const struct eh_frame *table, struct excerpt *excerpt, uintptr_t address, struct cfi *cfi)
{
	struct index_row row = search(table, excerpt, address);
	struct cie cie;

	cfi->function_start = cfi->function_end = table->code_base + row.function;
	if (address < cfi->function_start)
		return CFI_NONE;
	struct dwarf_cursor program = read_fde(table, excerpt, table->entry_base + row.entry, &cie, cfi);
	if (program.bad)
		return CFI_TOO_HARD;
	if (address < cfi->function_start || address >= cfi->function_end)
		return CFI_NONE;
	return cfi_program_run(&cie, program, address, cfi) ? CFI_FOUND : CFI_TOO_HARD;
}

__attribute__((noinline)) static enum cfi_result find_by_copying(const struct address_space *space,
                                                                 const struct eh_frame *table,
                                                                 uintptr_t address, struct cfi *cfi)
{
	struct excerpt excerpt;

	excerpt.space = space;
	return find(table, &excerpt, address, cfi);
}

enum cfi_result eh_frame_find(const struct address_space *space, const struct eh_frame *table,
                              uintptr_t address, struct cfi *cfi)
{
	cfi->signal_frame = cfi->switches_stack = false;
	cfi->toggles.count = 0;
	if (!table->count)
		return CFI_NONE;
	return likely(space->plain_tables) ? find(table, NULL, address, cfi)
	                                   : find_by_copying(space, table, address, cfi);
}

static void sift_down(struct index_row *rows, size_t at, size_t count)
{
	struct index_row sinking = rows[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && rows[child + 1].function > rows[child].function;
		if (rows[child].function <= sinking.function)
			break;
		rows[at] = rows[child];
	}
	rows[at] = sinking;
}

static void heap_sort(struct index_row *rows, size_t count)
{
	for (size_t at = count / 2; at--;)
		sift_down(rows, at, count);
	while (count > 1) {
		struct index_row largest = rows[0];

		rows[0] = rows[--count];
		rows[count] = largest;
		sift_down(rows, 0, count);
	}
}

void eh_frame_make_index(const struct address_space *space, struct eh_frame *table, uintptr_t low,
                         uintptr_t high)
{
	struct index_row *rows = (struct index_row *)table->index;
	size_t count = 0, room = eh_frame_index_room(table->end - table->start) / sizeof *rows;
	struct excerpt excerpt = {.space = space};
	uint32_t head[2]; /* the length, and what tells a CIE from an FDE */

	for (uintptr_t at = table->start;
	     count < room && at + sizeof head <= table->end &&
	     (table->is_debug ? memcpy(head, (const void *)at, sizeof head) != NULL
	                      : space_read_table(space, head, at, sizeof head));
	     at += 4 + (uintptr_t)head[0]) {
		struct cie cie;
		struct cfi cfi;

		if (head[0] && head[1] != (table->is_debug ? DEBUG_CIE_ID : 0) &&
		    !read_fde(table, space->plain_tables ? NULL : &excerpt, at, &cie, &cfi).bad &&
		    cfi.function_start >= low && cfi.function_start < cfi.function_end &&
		    cfi.function_end <= high)
			rows[count++] = (struct index_row){(int32_t)(cfi.function_start - table->code_base),
			                                   (int32_t)(at - table->entry_base)};
	}
	heap_sort(rows, count);
	table->has_own_index = true;
	table->count = count;
}
