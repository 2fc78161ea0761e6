/* kallsyms has no sizes, so a function is taken to reach the next symbol. */
#include "symbols/kernel_names.h"

#include "base/containers.h"
#include "common/dump/definitions.h"
#include "symbols/elf_file.h"
#include <inttypes.h>

/* Between the kernel, its modules and what it generates, there are gaps that belong to nothing. */
#define LARGEST_FUNCTION (256 << 10)

struct kernel_symbol {
	uint64_t address;
	const char *name; /* NULL for what is not code */
};

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(((const struct kernel_symbol *)left)->address,
	               ((const struct kernel_symbol *)right)->address);
}

/* A line is "ADDRESS KIND NAME", and perhaps a tab and a module. */
static GArray *list_symbols(char *text)
{
	GArray *symbols = g_array_new(FALSE, FALSE, sizeof(struct kernel_symbol));

	for (char *line, *rest; (line = strsep(&text, "\n"));) {
		struct kernel_symbol symbol = {g_ascii_strtoull(line, &rest, 16), NULL};

		if (!symbol.address || strlen(rest) < 4)
			continue;
		rest[3 + strcspn(rest + 3, "\t.")] = '\0';
		symbol.name = strchr("tTwW", rest[1]) && rest[3] ? rest + 3 : NULL;
		g_array_append_val(symbols, symbol);
	}
	g_array_sort(symbols, compare_addresses);
	return symbols;
}

struct perf_map *kernel_names_read(const char *boot_id, const char **why_not)
{
	uint8_t id[BUILD_ID_MAX];
	g_autofree char *running = kernel_read_boot_id(id) ? hex_string(id, sizeof(id)) : NULL, *text = NULL;
	g_autoptr(GArray) symbols = NULL;
	GString *map;
	size_t size;

	*why_not = "the dump is from another boot or machine; run `selfprof seal` where it was recorded";
	if (!running || g_strcmp0(running, boot_id) != 0)
		return NULL;
	*why_not =
		"/proc/kallsyms hides its addresses from this user; see kernel.kptr_restrict, or seal the run as root";
	if (!g_file_get_contents("/proc/kallsyms", &text, NULL, NULL) ||
	    (symbols = list_symbols(text))->len < 2)
		return NULL;
	map = g_string_new(NULL);
	for (guint i = 0; i + 1 < symbols->len; i++) {
		const struct kernel_symbol *symbol = &g_array_index(symbols, struct kernel_symbol, i);

		if (symbol->name && symbol[1].address > symbol->address)
			g_string_append_printf(map, "%" PRIx64 " %" PRIx64 " %s\n", symbol->address,
			                       MIN(symbol[1].address - symbol->address, LARGEST_FUNCTION),
			                       symbol->name);
	}
	size = map->len;
	return perf_map_parse(g_string_free(map, FALSE), size);
}
