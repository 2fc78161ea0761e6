/* The input is machine code, and then also a .debug_frame. It is all that its address space holds. */
#include <stdlib.h>

#include "common/unwind/effects.h"

#define CODE_START 0x100000

static const uint8_t *input;
static size_t input_size;

static bool copy_input(const struct address_space *space, void *to, uintptr_t from, size_t size)
{
	(void)space;
	if (from - CODE_START + 4096 > input_size + 4096)
		return false;
	for (size_t i = 0; i < size; i++)
		((uint8_t *)to)[i] = from + i - CODE_START < input_size ? input[from + i - CODE_START] : 0;
	return true;
}

static void read_as_table(void)
{
	const struct address_space space = {.plain_tables = true};
	void *index = malloc(eh_frame_index_room(input_size) + 1);
	uintptr_t start = (uintptr_t)input;
	struct eh_frame table = {.start = start,
	                         .end = start + input_size,
	                         .index = (uintptr_t)index,
	                         .entry_base = start,
	                         .is_debug = true};
	struct cfi cfi;

	eh_frame_make_index(&space, &table, 0, 1 << 16);
	for (uintptr_t address = 0; address < 1 << 16; address += 1 + address)
		eh_frame_find(&space, &table, address, &cfi);
	free(index);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct address_space space = {.copy = copy_input};
	struct code_reader reader;
	struct path_search search;
	struct cfi_row row;
	bool doubtful;

	input = data;
	input_size = size;
	code_start(&reader, &space);
	for (int jumps = JUMP_ENDS_PATH; jumps <= JUMP_RETURNS; jumps++) {
		path_search_start(&search, &reader, CODE_START, 0);
		search.jumps = jumps;
		for (int tries = 0; tries < 3 && path_search_next(&search); tries++)
			effects_row_from_exit(&search, size % 2, &row, &doubtful);
	}
	path_search_start(&search, &reader, CODE_START, CODE_START + size);
	if (path_search_next(&search))
		effects_row_from_entry(&search, &row);
	read_as_table();
	return 0;
}
