/* Lists a function's source with the samples on each line. */
#include "base/containers.h"
#include "base/readable.h"
#include "base/terminal.h"
#include "views/listing.h"
#include <string.h>

#define NO_LINE UINT64_MAX

/* The file, numbered as first seen, then the line. */
static uint64_t line_key(const struct location *location, const struct profile_frame *frame, void *files)
{
	uint32_t file = index_find(files, frame->file);

	(void)location;
	if (!frame->line || !frame->raw_file)
		return NO_LINE;
	if (file == INDEX_MISSING)
		file = index_store(files, frame->file, g_hash_table_size(files));
	return index_pair(file, frame->line);
}

static uint32_t line_of(const struct spot *spot)
{
	return (uint32_t)spot->key;
}

static void print_line(const struct annotation *annotation, const struct source_file *source, uint32_t line,
                       const struct spot *spot)
{
	g_autofree char *text = source_line(source, line);

	print_row_start(annotation, spot);
	printf("%6u%s%s", line, text[0] ? "  " : "", text);
	print_row_end();
}

static void print_file_name(const struct profile_frame *frame, const struct source_file *source)
{
	g_autofree char *name = text_safe(source->path ? source->path : frame->file);
	const char *note = "";

	if (!source->path)
		note = " cannot be read; --source DIR says where the sources are";
	else if (source->edited)
		note = " is newer than the profiled code, so its lines may have moved";
	printf("\n%s%s%s%s\n", terminal_style(stdout, note[0] ? STYLE_YELLOW : STYLE_PLAIN), name, note,
	       terminal_style(stdout, STYLE_PLAIN));
	print_column_titles("  line");
}

static void print_file(const struct annotation *annotation, const struct spot *spots, size_t count)
{
	const struct profile *profile = annotation->view->profile;
	const struct function *function = &profile->functions[annotation->row->function];
	const struct profile_frame *frame = &profile->frames[spots[0].frame];
	const struct source_file *source =
		sources_get(annotation->sources, annotation->module, frame->raw_file, annotation->built_ns);
	uint64_t first = subtract_or_zero(line_of(&spots[0]), annotation->context), printed = 0;
	bool whole;

	if (function->line && function->line <= line_of(&spots[0]) &&
	    strcmp(function->file, frame->file) == 0)
		first = function->line;
	first = MAX(first, 1);
	whole = line_of(&spots[count - 1]) - first < WHOLE_LISTING_ROWS;
	print_file_name(frame, source);
	for (size_t i = 0; i < count; i++) {
		uint64_t line = line_of(&spots[i]), last = line + annotation->context;
		uint64_t from =
			MAX(MAX(first, printed + 1), whole ? 0 : subtract_or_zero(line, annotation->context));

		if (printed && from > printed + 1 && from <= source->line_count)
			print_gap();
		for (; from < line && from <= source->line_count; from++)
			print_line(annotation, source, from, NULL);
		print_line(annotation, source, line, &spots[i]);
		if (i + 1 < count)
			last = MIN(last, line_of(&spots[i + 1]) - 1);
		for (printed = line; printed < MIN(last, source->line_count);)
			print_line(annotation, source, ++printed, NULL);
	}
}

bool print_lines(const struct annotation *annotation)
{
	g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) array = spots_new(annotation, line_key, files, false);
	const struct spot *spots = (const struct spot *)array->data;
	size_t count = array->len - (array->len && spots[array->len - 1].key == NO_LINE);

	if (!count)
		return false;
	for (size_t first = 0, next; first < count; first = next) {
		for (next = first; next < count && spots[next].key >> 32 == spots[first].key >> 32;)
			next++;
		print_file(annotation, spots + first, next - first);
	}
	if (count < array->len) {
		print_row_start(annotation, &spots[count]);
		printf("%6s  (code that the compiler gave no line)", "-");
		print_row_end();
	}
	return true;
}
