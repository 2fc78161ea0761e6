/* `selfprof list`: the events' names, what they encode, and whether each opens here. */
#include <fnmatch.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/readable.h"
#include "base/terminal.h"
#include "commands/commands.h"
#include "common/event/kinds.h"
#include "common/event/perf.h"
#include "formats/json_stream.h"

#define NAMED_MAX 64
/* Closing a tracepoint takes the kernel tens of milliseconds. */
#define TRACEPOINTS_TRIED 32

enum support { NOT_TRIED, REFUSED, COUNTS, SAMPLES };

struct event_row {
	enum event_kind kind;
	char *alias, *description, *reason;
	struct event_spec spec;
	enum support support;
};

static const struct {
	const char *word, *title;
} kinds[EVENT_KINDS] = {
	[EVENT_SOFTWARE] = {"software", "Software events"},
	[EVENT_HARDWARE] = {"hardware", "Hardware events"},
	[EVENT_CACHE] = {"cache", "Cache events"},
	[EVENT_PMU] = {"pmu", "Events that the kernel's PMUs name"},
	[EVENT_TRACEPOINT] = {"tracepoint", "Tracepoints"},
	[EVENT_VENDOR] = {"vendor", "Vendor events, from libpfm4"},
};

static const char wall_description[] = "Waiting time as well as CPU time; for SELFPROF_EVENTS only";

static void free_row(void *data)
{
	struct event_row *row = data;

	g_free(row->alias);
	g_free(row->description);
	g_free(row->reason);
	g_free(row);
}

static struct event_row *add_row(GPtrArray *rows, const struct event_entry *entry,
                                 const struct event_spec *spec)
{
	struct event_row *row = g_new0(struct event_row, 1);

	row->kind = entry->kind;
	row->alias = text_safe(entry->alias);
	row->description = text_safe(entry->description);
	row->spec = *spec;
	g_ptr_array_add(rows, row);
	return row;
}

static void collect(const struct event_entry *entry, void *rows)
{
	struct event_spec spec;
	char why[1];

	if (entry->spec)
		add_row(rows, entry, entry->spec);
	else if (event_names_parse(entry->name, &spec, 1, why, sizeof(why)) == 1)
		add_row(rows, entry, &spec);
}

static int compare_rows(const void *a, const void *b)
{
	const struct event_row *x = *(struct event_row *const *)a, *y = *(struct event_row *const *)b;

	if (x->kind != y->kind)
		return (int)x->kind - (int)y->kind;
	return x->kind >= EVENT_PMU ? strcmp(x->spec.name, y->spec.name) : 0;
}

static GPtrArray *catalogue(bool with_tracepoints)
{
	GPtrArray *rows = g_ptr_array_new_with_free_func(free_row);

	generic_each(collect, rows);
	collect(&(struct event_entry){EVENT_SOFTWARE, "wall", "", wall_description, NULL}, rows);
	pmu_each(collect, rows);
	if (with_tracepoints)
		tracepoint_each(collect, rows);
	vendor_each(collect, rows);
	g_ptr_array_sort(rows, compare_rows);
	return rows;
}

static bool opens(struct perf_event_attr attr, char **reason)
{
	char why[512];

	attr.disabled = 1;

	int fd = perf_open(&attr, 0, -1, -1, true);

	if (fd >= 0) {
		close(fd);
		return true;
	}
	event_explain(&attr, -fd, why, sizeof(why));
	g_free(*reason);
	*reason = g_strdup(why);
	return false;
}

static void try_row(struct event_row *row)
{
	struct perf_event_attr sampling = row->spec.attr, counting = row->spec.attr;

	if (!sampling.sample_period)
		sampling.sample_period = row->spec.default_period;
	counting.sample_period = counting.freq = counting.precise_ip = 0;
	if (row->spec.wall || opens(sampling, &row->reason))
		row->support = SAMPLES;
	else
		row->support = opens(counting, &row->reason) ? COUNTS : REFUSED;
}

static void try_rows(const GPtrArray *rows)
{
	unsigned tracepoints = 0;

	for (unsigned i = 0; i < rows->len; i++)
		tracepoints += ((struct event_row *)rows->pdata[i])->kind == EVENT_TRACEPOINT;
	for (unsigned i = 0; i < rows->len; i++) {
		struct event_row *row = rows->pdata[i];

		if (row->kind != EVENT_TRACEPOINT || tracepoints <= TRACEPOINTS_TRIED)
			try_row(row);
		else
			row->reason = g_strdup(
				"tracepoints are slow to open, so they are tried only a few at a time; name one");
	}
}

static const char *verdict(const struct event_row *row)
{
	static const char *const words[] = {"not tried", "no", "counts only", "yes"};

	return words[row->support];
}

static char *encoding(const struct event_spec *spec)
{
	const struct perf_event_attr *attr = &spec->attr;
	bool watchpoint = attr->type == PERF_TYPE_BREAKPOINT;
	GString *text = g_string_new(spec->wall ? "-" : "");

	if (!spec->wall)
		g_string_printf(text, "type=%u config=0x%llx", attr->type, attr->config);
	if (attr->config1 || watchpoint)
		g_string_append_printf(text, " %s=0x%llx", watchpoint ? "address" : "config1", attr->config1);
	if (attr->config2)
		g_string_append_printf(text, watchpoint ? " length=%llu" : " config2=0x%llx", attr->config2);
	return g_string_free(text, false);
}

static void print_details(const struct event_row *row)
{
	const struct perf_event_attr *attr = &row->spec.attr;
	g_autofree char *name = text_safe(row->spec.name), *code = encoding(&row->spec);

	printf("%s%s%s\n", terminal_style(stdout, STYLE_BOLD), name, terminal_style(stdout, STYLE_PLAIN));
	if (*row->description)
		printf("  %s\n", row->description);
	if (*row->alias)
		printf("  also named  %s\n", row->alias);
	if (!row->spec.wall) {
		printf("  encoding    %s\n", code);
		printf("  counts in   %s\n", attr->exclude_user     ? "the kernel"
		                             : attr->exclude_kernel ? "user code"
		                                                    : "user code and the kernel");
		printf("  %-12s%llu\n", attr->freq ? "frequency" : "period",
		       attr->sample_period ? attr->sample_period : row->spec.default_period);
	}
	printf("  opens here  %s%s%s\n", verdict(row), row->reason ? ": " : "",
	       row->reason ? row->reason : "");
}

/* Reasons are long and repeat, so each is a footnote. */
static void print_row(const struct event_row *row, int name_width, GPtrArray *notes)
{
	g_autofree char *name = text_safe(row->spec.name), *code = encoding(&row->spec), *status = NULL;
	unsigned note = notes->len;

	if (row->reason && !g_ptr_array_find_with_equal_func(notes, row->reason, g_str_equal, &note))
		g_ptr_array_add(notes, row->reason);
	status = row->reason ? g_strdup_printf("%s [%u]", verdict(row), note + 1) : g_strdup(verdict(row));

	bool has_alias = *row->alias && row->kind != EVENT_PMU;
	g_autofree char *line = g_strdup_printf("  %-*s  %-15s  %-22s  %s%s%s%s", name_width, name, status,
	                                        code, row->description, has_alias ? " (or " : "",
	                                        has_alias ? row->alias : "", has_alias ? ")" : "");

	printf("%s%s%s\n", terminal_style(stdout, row->support == REFUSED ? STYLE_DIM : STYLE_PLAIN),
	       g_strchomp(line), terminal_style(stdout, STYLE_PLAIN));
}

/* `brief` puts one line in the place of the kinds that have hundreds of names. */
static void print_table(const GPtrArray *rows, bool brief)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new();

	for (unsigned first = 0, end = 0; first < rows->len; first = end) {
		enum event_kind kind = ((struct event_row *)rows->pdata[first])->kind;
		int width = 26;

		for (; end < rows->len && ((struct event_row *)rows->pdata[end])->kind == kind; end++)
			width = MAX(width,
			            MIN((int)strlen(((struct event_row *)rows->pdata[end])->spec.name), 48));
		printf("%s%s%s%s\n", first ? "\n" : "", terminal_style(stdout, STYLE_BOLD), kinds[kind].title,
		       terminal_style(stdout, STYLE_PLAIN));
		if (brief && kind >= EVENT_PMU && end - first > 40) {
			printf("  %u names; `selfprof list %s` shows them\n", end - first, kinds[kind].word);
			continue;
		}
		printf("  %-*s  %-15s  %-22s  %s\n", width, "NAME", "OPENS HERE", "ENCODING", "DESCRIPTION");
		for (unsigned i = first; i < end; i++)
			print_row(rows->pdata[i], width, notes);
	}
	for (unsigned i = 0; i < notes->len; i++)
		printf("%s[%u] %s\n", i ? "" : "\n", i + 1, (const char *)notes->pdata[i]);
}

static json_t *hex(uint64_t value)
{
	return json_sprintf("0x%" G_GINT64_MODIFIER "x", value);
}

static void print_json(const GPtrArray *rows)
{
	json_t *events = json_array(), *top = json_pack("{so}", "events", events);

	for (unsigned i = 0; i < rows->len; i++) {
		const struct event_row *row = rows->pdata[i];
		const struct perf_event_attr *attr = &row->spec.attr;
		g_autofree char *name = text_safe(row->spec.name);
		bool tried = row->support != NOT_TRIED;
		json_t *code = row->spec.wall
		                       ? json_null()
		                       : json_pack("{sI so so so sb sb}", "type", (json_int_t)attr->type,
		                                   "config", hex(attr->config), "config1", hex(attr->config1),
		                                   "config2", hex(attr->config2), "user", !attr->exclude_user,
		                                   "kernel", !attr->exclude_kernel);

		json_array_append_new(
			events,
			json_pack("{ss ss ss ss so sI so so ss?}", "name", name, "kind",
		                  kinds[row->kind].word, "alias", row->alias, "description", row->description,
		                  "encoding", code, "default_period", (json_int_t)row->spec.default_period,
		                  "opens", tried ? json_boolean(row->support >= COUNTS) : json_null(),
		                  "samples", tried ? json_boolean(row->support == SAMPLES) : json_null(),
		                  "reason", row->reason));
	}
	json_put_document(stdout, top);
}

static int kind_named(const char *word)
{
	for (int kind = 0; kind < EVENT_KINDS; kind++) {
		const char *rest = spelling_after(word, kinds[kind].word);

		if (rest && (!*rest || spelling_same(rest, "s")))
			return kind;
	}
	return spelling_same(word, "sw") ? EVENT_SOFTWARE : spelling_same(word, "hw") ? EVENT_HARDWARE : -1;
}

static bool is_pattern(const char *word)
{
	return kind_named(word) >= 0 || strpbrk(word, "*?[");
}

static void copy_row(GPtrArray *rows, const struct event_row *row, const struct event_spec *spec)
{
	add_row(rows, &(struct event_entry){row->kind, "", row->alias, row->description, NULL}, spec);
}

static bool select_pattern(const char *word, const GPtrArray *known, GPtrArray *rows, GError **error)
{
	int kind = kind_named(word);
	unsigned before = rows->len;
	char why[256];

	for (unsigned i = 0; i < known->len; i++) {
		const struct event_row *row = known->pdata[i];

		if (kind >= 0 ? (int)row->kind == kind : fnmatch(word, row->spec.name, FNM_CASEFOLD) == 0)
			copy_row(rows, row, &row->spec);
	}
	if (rows->len > before)
		return true;
	if ((kind == EVENT_TRACEPOINT || strchr(word, ':')) &&
	    tracepoint_check((struct why){why, sizeof(why)}) < 0)
		return cli_set_error(error, "%s", why);
	if (kind == EVENT_VENDOR)
		return cli_set_error(error, "no vendor events: %s",
		                     pmu_has_core() ? "libpfm4 is not installed, or does not know this CPU"
		                                    : "there is no PMU on this machine");
	return cli_set_error(error, "no event matches '%s'; `selfprof list` shows the names", word);
}

/* The known event that `spec` is, whatever its modifiers: the one of that name, or else of that encoding. */
static const struct event_row *find_known(const struct event_spec *spec, const GPtrArray *known)
{
	const struct event_row *found = NULL;

	for (unsigned i = 0; i < known->len; i++) {
		const struct event_row *row = known->pdata[i];
		const struct perf_event_attr *a = &row->spec.attr, *b = &spec->attr;

		if (row->spec.wall == spec->wall && a->type == b->type && a->config == b->config &&
		    a->config1 == b->config1 && (!found || spelling_after(spec->name, row->spec.name)))
			found = row;
	}
	return found;
}

static bool select_names(const char *word, const GPtrArray *known, GPtrArray *rows, GError **error)
{
	g_autofree struct event_spec *specs = g_new(struct event_spec, NAMED_MAX);
	char why[512];
	int count = event_names_parse(word, specs, NAMED_MAX, why, sizeof(why));

	for (int i = 0; i < count; i++) {
		const struct event_row *row = find_known(&specs[i], known);
		uint32_t type = specs[i].attr.type;
		struct event_entry entry = {
			type == PERF_TYPE_TRACEPOINT                            ? EVENT_TRACEPOINT
			: type == PERF_TYPE_RAW || type == PERF_TYPE_BREAKPOINT ? EVENT_HARDWARE
										: EVENT_PMU,
			"", "", type == PERF_TYPE_BREAKPOINT ? "Accesses to an address" : "", NULL};

		if (row)
			copy_row(rows, row, &specs[i]);
		else
			add_row(rows, &entry, &specs[i]);
	}
	return count > 0 || cli_set_error(error, "%s", why);
}

int list_command(int argc, char **argv)
{
	gboolean json = false;
	const GOptionEntry options[] = {{"json", 0, 0, G_OPTION_ARG_NONE, &json, "Write JSON", NULL}, {0}};
	const struct cli_command command = {
		.name = "list",
		.operands = "[NAME...]",
		.summary =
			"Shows events: their names, descriptions and encodings, and whether each opens here.",
		.options = options,
		.epilogue =
			"NAME is an event as SELFPROF_EVENTS takes it, a pattern such as 'sched:*' or '*miss*', or a kind:\n"
			"software, hardware, cache, pmu, tracepoint or vendor. Events can also be written out:\n\n"
			"  r1cb                          a raw encoding, in hex\n"
			"  cpu/event=0xcb,umask=0x1/     a PMU's terms\n"
			"  mem:0x601040/8:w              a watchpoint\n"
			"  page-faults/period=100/u      with a period, in user code only\n"
			"  {cycles,instructions}:u       a group",
	};
	g_auto(GStrv) words = cli_parse(&command, NULL, argc, argv);
	bool table = !words[0];
	GError *error = NULL;

	for (char **word = words; *word; word++)
		table |= is_pattern(*word);

	g_autoptr(GPtrArray) known = catalogue(table);
	g_autoptr(GPtrArray) rows =
		words[0] ? g_ptr_array_new_with_free_func(free_row) : g_ptr_array_ref(known);

	for (char **word = words; *word; word++)
		if (!(is_pattern(*word) ? select_pattern : select_names)(*word, known, rows, &error))
			return cli_fail(error);
	try_rows(rows);
	if (table)
		g_ptr_array_sort(rows, compare_rows);
	if (json)
		print_json(rows);
	else if (table)
		print_table(rows, !words[0] && terminal_width(stdout) > 0);
	for (unsigned i = 0; !json && !table && i < rows->len; i++) {
		fputs(i ? "\n" : "", stdout);
		print_details(rows->pdata[i]);
	}
	return STATUS_OK;
}
