/* A code object is known by what it says and never by where it is: one that is freed often leaves its
 * address, and those of its names too, to the next. So its names are read at each sample, and their hash
 * finds what was made of them before. */
#include "common/python/code_objects.h"

#include "common/base/sys.h"
#include "common/python/line_table.h"

#define CACHE_BITS 13
/* Most names, and most tables of lines, come whole with their object's head. */
#define READ_AHEAD 256
#define TABLE_HASHED 64
#define INSTRUCTION_SIZE 2

enum { STRING_KIND = 7, STRING_COMPACT = 8, STRING_ASCII = 16 };

struct object_reader {
	const struct python *python;
	bool is_alive;
};

struct string_data {
	const uint8_t *bytes;
	size_t size;
	unsigned width; /* of a character */
};

struct code_facts {
	struct string_data name, file;
	uintptr_t table;
	size_t table_size;
	int32_t first_line;
	int64_t instruction;
};

/* From the hash of a function, and that of a place in one, to its frame. */
static struct cache_entry (*known)[2];

bool code_objects_start(void)
{
	if (!known)
		known = sys_map_zeros_apart(sizeof *known << CACHE_BITS);
	return known && functions_start();
}

static const uint8_t *look(const struct object_reader *reader, struct peephole *hole, uintptr_t address,
                           size_t size)
{
	return reader->is_alive ? (const uint8_t *)address
	                        : peek(hole, address, size, 0, least(READ_AHEAD, PEEK_MOST - size));
}

/* An object's type is the last word of its head, and its length is the next. */
static const uint8_t *look_at_object(const struct object_reader *reader, struct peephole *hole,
                                     uintptr_t address, size_t size, uintptr_t type)
{
	const uint8_t *object = look(reader, hole, address, size);

	return object && (!type || word_at(object, reader->python->at[OBJECT_SIZE] - 8) == type) ? object
	                                                                                         : NULL;
}

/* Of a longer string, this gives the end. An instance of a subclass, whose text is elsewhere, is empty. */
static bool read_string(const struct object_reader *reader, struct peephole *hole, uintptr_t address,
                        size_t most_characters, struct string_data *string)
{
	const struct python *python = reader->python;
	size_t head = python->at[OBJECT_SIZE], has_wide_copy = python->minor < 12;
	const uint8_t *object = look_at_object(reader, hole, address, head + 24, 0);

	if (!object)
		return false;
	unsigned state = int_at(object, head + 16) >> (python->free_threaded && python->minor >= 14 ? 8 : 2);
	size_t length = word_at(object, head), width = state & STRING_KIND;
	if (width != 1 && width != 2 && width != 4)
		return false;
	*string = (struct string_data){object, 0, width};
	if (!(state & STRING_COMPACT))
		return true;
	if (word_at(object, head - 8) != python->string_type)
		return false;
	size_t start = head + 24 + 8 * has_wide_copy + (state & STRING_ASCII ? 0 : 16 + 8 * has_wide_copy);
	string->size = least(length, least(most_characters, PEEK_MOST / width)) * width;
	string->bytes = look(reader, hole, address + start + length * width - string->size, string->size);
	return string->bytes != NULL;
}

/* A byte of a file's name that was not UTF-8 is held as a surrogate, and becomes that byte again. */
static size_t encode_character(uint32_t character, uint8_t bytes[4])
{
	size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;

	if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
		bytes[0] = character ? character : '?';
		return 1;
	}
	for (size_t i = size; --i; character >>= 6)
		bytes[i] = 0x80 | (character & 0x3f);
	bytes[0] = 0xf00 >> size | character;
	return size;
}

/* Keeps the end, which says most. */
static size_t encode(struct string_data string, char *text, size_t room)
{
	size_t free = room;

	for (size_t at = string.size; at;) {
		uint32_t character = 0;
		uint8_t bytes[4];

		memcpy(&character, string.bytes + (at -= string.width), string.width);
		size_t size = encode_character(character, bytes);
		if (size > free)
			break;
		memcpy(text + (free -= size), bytes, size);
	}
	memmove(text, text + free, room - free);
	return room - free;
}

static uint64_t hash_on(uint64_t hash, const uint8_t *bytes, size_t size)
{
	uint64_t last = 0;

	hash += size;
	for (; size >= 8; bytes += 8, size -= 8)
		hash = mix(hash ^ word_at(bytes, 0));
	while (size--)
		last = last << 8 | bytes[size];
	return mix(hash ^ last);
}

/* A frame that has yet to start is one instruction before its first. */
static bool find_instruction(const struct object_reader *reader, struct peephole *hole, const uint8_t *code,
                             struct code_point point, int64_t *instruction)
{
	const uint32_t *at = reader->python->at;
	uintptr_t first = point.code + at[CODE_BYTECODE];

	if (!at[CODE_BYTECODE]) {
		*instruction = (int32_t)point.instruction;
		return true;
	}
	if (point.copy) { /* the array of copies begins with its length */
		uintptr_t copies = word_at(code, at[CODE_BYTECODE_COPIES]);

		peephole_clear(hole);

		const uint8_t *array = look_at_object(reader, hole, copies, 8, 0);
		const uint8_t *entry = array && point.copy < word_at(array, 0)
		                               ? look(reader, hole, copies + 8 * (point.copy + (size_t)1), 8)
		                               : NULL;

		first = entry ? word_at(entry, 0) : 0;
	}
	*instruction = (int64_t)(point.instruction - first) / INSTRUCTION_SIZE;
	return *instruction >= -1 && *instruction <= (int64_t)word_at(code, at[OBJECT_SIZE]);
}

static uint32_t find_line(const struct object_reader *reader, struct peephole *hole,
                          const struct code_facts *facts)
{
	struct line_search search = {reader->python->minor == 10, facts->instruction,
	                             .line = facts->first_line};

	for (size_t done = 0, used = 1; facts->instruction >= 0 && used && !search.found; done += used) {
		size_t size = least(facts->table_size - done, PEEK_MOST);
		const uint8_t *bytes = size ? look(reader, hole, facts->table + done, size) : NULL;

		used = bytes ? line_search_feed(&search, bytes, size, done + size == facts->table_size) : 0;
	}
	/* What a module does before its first line is on line 0. */
	return search.line > 0 ? search.line : 1;
}

static bool recall(uint64_t key, walk_frame *frame)
{
	return cache_pair_get(known[key >> (64 - CACHE_BITS)], key, frame) &&
	       functions_is_fresh(script_frame_serial(*frame));
}

static walk_frame remember(uint64_t key, walk_frame frame)
{
	cache_pair_put(known[key >> (64 - CACHE_BITS)], key, frame);
	return frame;
}

static uint32_t serial_of(struct script_function *function, const struct code_facts *facts, uint64_t key)
{
	walk_frame frame;

	if (recall(key, &frame))
		return script_frame_serial(frame);
	function->line = facts->first_line > 0 ? facts->first_line : 0;
	function->name_size = encode(facts->name, function->text, FUNCTION_NAME_MAX);
	function->file_size = encode(facts->file, function->text + function->name_size, FUNCTION_FILE_MAX);
	return script_frame_serial(remember(key, script_frame(functions_add(function), 0)));
}

enum code_verdict code_objects_name(const struct python *python, struct code_scratch *scratch,
                                    struct code_point point, bool is_alive, walk_frame *frame)
{
	const struct object_reader reader = {python, is_alive};
	const uint32_t *at = python->at;
	const size_t bytes_head = at[OBJECT_SIZE] + 16;
	struct code_facts facts;

	peephole_clear(&scratch->code);

	const uint8_t *table,
		*code = look_at_object(&reader, &scratch->code, point.code,
	                               most(at[CODE_BYTECODE], at[CODE_LINES] + 8), python->code_type);
	if (!code)
		return CODE_IS_BAD;
	/* What 3.13 puts between a class's call and its __init__. */
	if (word_at(code, at[CODE_NAME]) == word_at(code, at[CODE_FILE]) &&
	    span_holds(python->module, point.code))
		return CODE_IS_HIDDEN;
	if (!find_instruction(&reader, &scratch->lines, code, point, &facts.instruction))
		return CODE_IS_BAD;
	if (!is_alive)
		peek_ahead((struct peephole *[]){&scratch->name, &scratch->file, &scratch->lines},
		           (uintptr_t[]){word_at(code, at[CODE_NAME]), word_at(code, at[CODE_FILE]),
		                         word_at(code, at[CODE_LINES])},
		           READ_AHEAD);
	if (!read_string(&reader, &scratch->name, word_at(code, at[CODE_NAME]), FUNCTION_NAME_MAX,
	                 &facts.name) ||
	    !read_string(&reader, &scratch->file, word_at(code, at[CODE_FILE]), FUNCTION_FILE_MAX,
	                 &facts.file) ||
	    !(table = look_at_object(&reader, &scratch->lines, word_at(code, at[CODE_LINES]), bytes_head,
	                             python->bytes_type)))
		return CODE_IS_BAD;
	facts.first_line = int_at(code, at[CODE_FIRST_LINE]);
	facts.table = word_at(code, at[CODE_LINES]) + bytes_head;
	facts.table_size = word_at(table, at[OBJECT_SIZE]);

	size_t hashed = least(facts.table_size, TABLE_HASHED);
	if (hashed && !(table = look(&reader, &scratch->lines, facts.table, hashed)))
		return CODE_IS_BAD;
	uint64_t function = hash_on(hash_on(mix(facts.first_line), facts.name.bytes, facts.name.size),
	                            facts.file.bytes, facts.file.size);
	uint64_t place = hash_on(mix(function ^ facts.table) ^ facts.table_size << 32 ^
	                                 (uint64_t)facts.instruction << 8,
	                         table, hashed);
	if (!recall(place, frame))
		*frame = remember(place, script_frame(serial_of(&scratch->function, &facts, function),
		                                      find_line(&reader, &scratch->lines, &facts)));
	return CODE_IS_NAMED;
}
