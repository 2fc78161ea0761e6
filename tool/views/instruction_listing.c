/* Lists a function's machine code with the samples on each instruction. */
#include "base/cli.h"
#include "base/containers.h"
#include "base/readable.h"
#include "base/terminal.h"
#include "views/disassembler.h"
#include "views/listing.h"
#include <elf.h>
#include <inttypes.h>
#include <string.h>

/* Instructions are smaller than lines, so more of them make a context. */
#define INSTRUCTIONS_PER_LINE 3
#define MAX_INSTRUCTION_BYTES 16
#define MAX_STRETCH_BYTES (16u << 20)

struct instruction_row {
	struct spot spot; /* its key is the instruction's address */
	uint32_t size;
	uint32_t distance; /* to the nearest sampled row */
};

/* Contiguous code of one real function. */
struct stretch {
	const struct annotation *annotation;
	struct disassembler *disassembler;
	uint64_t start, end;
	const uint8_t *code;
	unsigned machine;
	struct instruction_row *rows;
	size_t row_count;
	const struct symbols_frame *shown; /* the source line last printed */
};

static uint64_t address_key(const struct location *location, const struct profile_frame *frame, void *data)
{
	(void)frame;
	(void)data;
	return location->offset;
}

static bool decode(const struct stretch *stretch, uint64_t address, struct listed_instruction *instruction)
{
	return disassemble(stretch->disassembler, stretch->code + (address - stretch->start),
	                   stretch->end - address, address, instruction);
}

/* After an unknown x86 instruction, only a sampled address is sure to start another. */
static uint64_t next_sure_address(const struct stretch *stretch, uint64_t address, const struct spot *spot,
                                  const struct spot *end)
{
	if (stretch->machine == EM_AARCH64)
		return MIN(address + 4, stretch->end);
	while (spot < end && (spot->key <= address || !spot->self.samples))
		spot++;
	return spot < end ? MIN(spot->key, stretch->end) : stretch->end;
}

/* Returns the first spot past the stretch. */
static const struct spot *make_rows(struct stretch *stretch, const struct spot *spot, const struct spot *end)
{
	uint32_t distance = UINT32_MAX / 2;

	for (uint64_t address = stretch->start, next; address < stretch->end; address = next) {
		struct listed_instruction instruction;
		struct instruction_row row = {.spot.key = address};

		next = decode(stretch, address, &instruction)
		               ? address + instruction.size
		               : next_sure_address(stretch, address, spot, end);
		for (; spot < end && spot->key < next; spot++) {
			amount_add(&row.spot.self, spot->self);
			amount_add(&row.spot.total, spot->total);
		}
		row.size = next - address;
		row.distance = distance = row.spot.total.samples ? 0 : distance + 1;
		ARRAY_ADD(stretch->rows, stretch->row_count, row);
	}
	for (size_t i = stretch->row_count; i-- > 1;)
		stretch->rows[i - 1].distance =
			MIN(stretch->rows[i - 1].distance, stretch->rows[i].distance + 1);
	return spot;
}

static void print_source(struct stretch *stretch, uint64_t address)
{
	const struct annotation *annotation = stretch->annotation;
	const struct symbols_location *location = symbols_lookup(annotation->module, address);
	const struct symbols_frame *frame = &location->frames[0];
	g_autofree char *base = NULL, *text = NULL, *place = NULL, *safe = NULL;
	const struct source_file *source;

	if (!frame->file || !frame->line ||
	    (stretch->shown && stretch->shown->file == frame->file && stretch->shown->line == frame->line))
		return;
	stretch->shown = frame;
	source = sources_get(annotation->sources, annotation->module, frame->file, annotation->built_ns);
	base = g_path_get_basename(frame->file);
	text = source_line(source, frame->line);
	place = g_strdup_printf("%s:%u%s%s%s  %s", base, frame->line, source->edited ? " (a newer file)" : "",
	                        location->count > 1 ? " in " : "", location->count > 1 ? frame->function : "",
	                        g_strchug(text));
	safe = text_safe(g_strchomp(place));
	print_row_start(annotation, NULL);
	printf("%s%s", terminal_style(stdout, STYLE_DIM), safe);
	print_row_end();
}

static void print_target(const struct stretch *stretch, uint64_t target)
{
	const struct symbols_location *location;
	g_autofree char *name = NULL;

	if (!target || (target > stretch->start && target < stretch->end))
		return;
	location = symbols_lookup(stretch->annotation->module, target);
	name = text_safe(location->frames[location->count - 1].function);
	if (location->quality != SYMBOLS_ADDRESS)
		printf(" <%s>", name);
}

static void print_rows(struct stretch *stretch, bool whole)
{
	uint64_t context = (uint64_t)stretch->annotation->context * INSTRUCTIONS_PER_LINE;
	bool skipping = false;

	for (const struct instruction_row *row = stretch->rows; row < stretch->rows + stretch->row_count;
	     row++) {
		struct listed_instruction instruction;

		if (!whole && row->distance > context) {
			if (!skipping)
				print_gap();
			skipping = true;
			stretch->shown = NULL;
			continue;
		}
		skipping = false;
		print_source(stretch, row->spot.key);
		print_row_start(stretch->annotation, &row->spot);
		printf("%8" PRIx64 "  ", row->spot.key);
		if (decode(stretch, row->spot.key, &instruction)) {
			fputs(instruction.text, stdout);
			print_target(stretch, instruction.target);
		} else {
			printf("(%u bytes not decoded)", row->size);
		}
		print_row_end();
	}
}

/* Where no bounds are known, the stretch is the sampled instruction alone. */
static bool find_code(struct stretch *stretch, const struct spot *spot, const struct symbols_location *known,
                      GError **error)
{
	const struct annotation *annotation = stretch->annotation;
	const struct profile *profile = annotation->view->profile;
	const struct profile_module *module = &profile->modules[profile->locations[spot->location].module];
	bool bounded = known->start <= spot->key && spot->key < known->end &&
	               known->end - known->start <= MAX_STRETCH_BYTES;
	struct listed_instruction instruction;

	stretch->start = bounded ? known->start : spot->key;
	stretch->end = bounded ? known->end : spot->key + MAX_INSTRUCTION_BYTES;
	stretch->code = symbols_code(annotation->module, stretch->start, stretch->end - stretch->start,
	                             &stretch->machine);
	if (!stretch->code && !module->raw_path)
		return cli_set_error(
			error, "--asm cannot show code that was made at run time: a dump does not keep it");
	if (!stretch->code)
		return cli_set_error(
			error, "--asm needs %s as it was when it was profiled; give that file with --symfs",
			module->path);
	stretch->disassembler = disassembler_new(stretch->machine, error);
	if (stretch->disassembler && !bounded)
		stretch->end =
			stretch->start + (spot->self.samples && decode(stretch, spot->key, &instruction)
		                                  ? instruction.size
		                                  : 1);
	return stretch->disassembler != NULL;
}

bool print_instructions(const struct annotation *annotation, GError **error)
{
	const struct profile *profile = annotation->view->profile;
	g_autoptr(GArray) array = spots_new(annotation, address_key, NULL, true);
	const struct spot *spot = (const struct spot *)array->data, *end = spot + array->len;

	while (spot < end) {
		const struct location *location = &profile->locations[spot->location];
		uint32_t real = profile_outer_function(profile, location);
		struct stretch stretch = {.annotation = annotation};
		bool inlined = real != annotation->row->function;

		if (!find_code(&stretch, spot, location->symbols, error))
			return false;
		spot = make_rows(&stretch, spot, end);
		putchar('\n');
		if (inlined)
			printf("inlined into %s\n", profile->functions[real].name);
		print_column_titles(" address");
		print_rows(&stretch, !inlined && stretch.row_count <= WHOLE_LISTING_ROWS);
		disassembler_free(stretch.disassembler);
		g_free(stretch.rows);
	}
	return true;
}
