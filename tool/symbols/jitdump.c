/* Reads the format of Linux's tools/perf/Documentation/jitdump-specification.txt. */
#include "symbols/jitdump.h"

#include "symbols/linkage.h"
#include "symbols/ranges.h"
#include <string.h>

#define JITDUMP_MAGIC 0x4a695444u
#define FLAG_CPU_TIMESTAMPS 1
#define MAX_LOADS (1u << 26)
#define LINES_HEADER_SIZE 32

enum { JIT_LOAD, JIT_MOVE, JIT_LINES };

struct jit_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct jit_record {
	uint32_t kind, size;
	uint64_t time;
	union {
		struct {
			uint32_t pid, tid;
			uint64_t mapped_at, address, size, index;
		} load;
		struct {
			uint32_t pid, tid;
			uint64_t mapped_at, old_address, address, size, index;
		} move;
		struct {
			uint64_t address, count;
		} lines;
	};
};

struct jit_line {
	uint64_t address;
	uint32_t line, discriminator;
};

struct jit_code {
	const char *name;
	uint64_t since_ns;
	uint64_t first_address;           /* which its lines refer to, though it may have moved */
	const uint8_t *lines, *lines_end; /* struct jit_line and a file's name, repeated */
};

struct jitdump {
	GArray *codes;
	GArray *ranges; /* whose ranks and values index `codes` */
};

struct jit_parser {
	struct jitdump *jit;
	GHashTable *by_index; /* the runtime's number for a piece of code -> ours, plus 1 */
	struct jit_code next; /* a function's lines come before it */
	const struct selfprof_dump_header *process;
	bool timed, inherited;
};

static void add_code(struct jit_parser *parser, struct jit_code code, const struct jit_record *record,
                     uint64_t address, uint64_t size, uint64_t index)
{
	GArray *codes = parser->jit->codes;

	/* A forked child has the code that its parent made before the fork, and none of the later. */
	if (parser->inherited && record->load.pid != parser->process->pid &&
	    (!parser->timed || record->time > parser->process->image_start_ns))
		return;
	code.since_ns = parser->timed ? record->time : 0;
	ranges_add(parser->jit->ranges, address, address + size, codes->len, codes->len);
	g_array_append_val(codes, code);
	g_hash_table_insert(parser->by_index, (void *)(uintptr_t)index, GUINT_TO_POINTER(codes->len));
}

static void take_record(struct jit_parser *parser, const struct jit_record *record, const uint8_t *bytes)
{
	size_t name_at = offsetof(struct jit_record, load) + sizeof(record->load);

	if (record->kind == JIT_LINES && record->size > LINES_HEADER_SIZE) {
		parser->next = (struct jit_code){.first_address = record->lines.address,
		                                 .lines = bytes + LINES_HEADER_SIZE,
		                                 .lines_end = bytes + record->size};
	} else if (record->kind == JIT_LOAD && record->size > name_at && bytes[name_at] &&
	           memchr(bytes + name_at, 0, record->size - name_at)) {
		if (parser->next.first_address != record->load.address)
			parser->next = (struct jit_code){.first_address = record->load.address};
		parser->next.name = (const char *)bytes + name_at;
		add_code(parser, parser->next, record, record->load.address, record->load.size,
		         record->load.index);
		parser->next = (struct jit_code){0};
	} else if (record->kind == JIT_MOVE && record->size >= sizeof(*record)) {
		guint known = GPOINTER_TO_UINT(
			g_hash_table_lookup(parser->by_index, (void *)(uintptr_t)record->move.index));

		if (known)
			add_code(parser, g_array_index(parser->jit->codes, struct jit_code, known - 1),
			         record, record->move.address, record->move.size, record->move.index);
	}
}

struct jitdump *jitdump_parse(const uint8_t *bytes, size_t size, const struct selfprof_dump_header *process)
{
	struct jit_parser parser = {.process = process};
	struct jit_header header;

	if (size < sizeof(header))
		return NULL;
	memcpy(&header, bytes, sizeof(header));
	if (header.magic != JITDUMP_MAGIC || header.size < sizeof(header))
		return NULL;
	parser.timed = !(header.flags & FLAG_CPU_TIMESTAMPS);
	parser.inherited = process->flags & SELFPROF_DUMP_FORKED && header.pid != process->pid;
	parser.by_index = g_hash_table_new(NULL, NULL);
	parser.jit = g_new(struct jitdump, 1);
	*parser.jit = (struct jitdump){g_array_new(FALSE, FALSE, sizeof(struct jit_code)), ranges_new()};
	for (size_t at = header.size; at < size && parser.jit->codes->len < MAX_LOADS;) {
		struct jit_record record = {0};

		memcpy(&record, bytes + at, MIN(sizeof(record), size - at));
		if (record.size < offsetof(struct jit_record, load) || record.size > size - at)
			break;
		take_record(&parser, &record, bytes + at);
		at += record.size;
	}
	g_hash_table_unref(parser.by_index);
	ranges_sort(parser.jit->ranges);
	return parser.jit;
}

void jitdump_free(struct jitdump *jit)
{
	if (!jit)
		return;
	g_array_unref(jit->codes);
	g_array_unref(jit->ranges);
	g_free(jit);
}

/* A line holds from its address to the next one's. A name of 0xff stands for the one before. */
static void place_frame(const struct jit_code *code, uint64_t address, struct store *store,
                        struct symbols_frame *frame)
{
	const char *file = NULL, *found = NULL;
	struct jit_line line;

	for (const uint8_t *at = code->lines; at && code->lines_end - at > (ptrdiff_t)sizeof(line);) {
		const uint8_t *name = at + sizeof(line), *end = memchr(name, 0, code->lines_end - name);

		memcpy(&line, at, sizeof(line));
		if (!end || line.address > address)
			break;
		file = name[0] == 0xff ? file : (const char *)name;
		if (file && file[0] && line.address >= code->first_address) {
			found = file;
			frame->line = line.line;
		}
		at = end + 1;
	}
	frame->file = store_string(store, found);
}

static struct symbols_location *location_of(const struct jitdump *jit, const struct range *range,
                                            struct store *store, uint64_t address)
{
	const struct jit_code *code = &g_array_index(jit->codes, struct jit_code, range->value);
	struct symbols_location *location =
		store_named(store, SYMBOLS_NAME, store_string(store, code->name), range->start, range->end);
	struct symbols_frame *frame = &location->frames[0];

	frame->function = store_take(store, name_demangled(frame->linkage));
	place_frame(code, address - range->start + code->first_address, store, frame);
	location->quality = frame->file ? SYMBOLS_SOURCE : SYMBOLS_NAME;
	return location;
}

static int by_rank(const void *left, const void *right)
{
	const struct range *a = *(const struct range *const *)left, *b = *(const struct range *const *)right;

	return (a->rank > b->rank) - (a->rank < b->rank);
}

static uint64_t since_of(const struct jitdump *jit, const struct range *range)
{
	return g_array_index(jit->codes, struct jit_code, range->value).since_ns;
}

const struct symbols_location *jitdump_find(const struct jitdump *jit, struct store *store, uint64_t address)
{
	g_autoptr(GPtrArray) found = ranges_find_all(jit->ranges, address);
	struct symbols_location *first = NULL;

	/* From the latest back. Code that is no older than what follows it in the file never ran. */
	g_ptr_array_sort(found, by_rank);
	for (guint i = found->len; i--;) {
		uint64_t since_ns = since_of(jit, found->pdata[i]);
		struct symbols_location *location;

		if (first && since_ns >= first->since_ns)
			continue;
		location = location_of(jit, found->pdata[i], store, address);
		location->since_ns = since_ns;
		location->others = first;
		first = location;
	}
	if (first)
		first->since_ns = 0;
	return first;
}
