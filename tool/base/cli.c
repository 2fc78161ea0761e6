/* Option parsing and help on top of GOption, and messages. */
#include "base/cli.h"
#include "base/readable.h"
#include "base/terminal.h"
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OPTION_TABLES = 3, HELP_INDENT = 28, HELP_WIDTH = 100 };

static void print_wrapped(const char *text, int column)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);

	for (char **word = words; *word; word++) {
		if (column < HELP_INDENT)
			column += printf("%*s", HELP_INDENT - column, "");
		else if (word == words || column + strlen(*word) >= HELP_WIDTH)
			column = printf("\n%*s", HELP_INDENT, "") - 1;
		else
			column += printf(" ");
		column += printf("%s", *word);
	}
	putchar('\n');
}

static void print_options(const GOptionEntry *entry)
{
	for (; entry && entry->long_name; entry++) {
		int column;

		if (entry->flags & G_OPTION_FLAG_HIDDEN)
			continue;
		column = entry->short_name ? printf("  -%c, ", entry->short_name) : printf("      ");
		column += printf("--%s", entry->long_name);
		if (entry->arg_description)
			column += printf(" %s", entry->arg_description);
		print_wrapped(entry->description ? entry->description : "", column);
	}
}

/* By its long name, or with none, by its letter. */
static const GOptionEntry *find_option(const GOptionEntry *const *tables, const char *name, char letter)
{
	for (size_t i = 0; i < OPTION_TABLES; i++)
		for (const GOptionEntry *entry = tables[i]; entry && entry->long_name; entry++)
			if (name ? !strcmp(entry->long_name, name) : entry->short_name == letter)
				return entry;
	return NULL;
}

/* Where the value of an option's word begins: at its end if the value is the next word. NULL for none. */
static const char *value_in(const GOptionEntry *const *tables, const char *word)
{
	const GOptionEntry *entry;

	if (word[1] == '-') {
		entry = find_option(tables, word + 2, 0);
		return entry && entry->arg != G_OPTION_ARG_NONE ? word + strlen(word) : NULL;
	}
	for (word++; *word && (entry = find_option(tables, NULL, *word)); word++)
		if (entry->arg != G_OPTION_ARG_NONE)
			return word + 1;
	return NULL;
}

/* GOption takes a short option's value only from the next word, so -n5 becomes -n 5. */
static GPtrArray *detach_values(const GOptionEntry *const *tables, bool options_first, int argc, char **argv)
{
	GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
	bool in_options = true;

	for (int i = 0; i < argc; i++) {
		const char *word = argv[i], *value;
		bool option = word[0] == '-' && word[1];

		if (i && (option ? !strcmp(word, "--") : options_first))
			in_options = false;
		value = i && in_options && option ? value_in(tables, word) : NULL;
		g_ptr_array_add(words, value ? g_strndup(word, value - word) : g_strdup(word));
		if (value && (*value || i + 1 < argc))
			g_ptr_array_add(words, g_strdup(*value ? value : argv[++i]));
	}
	return words;
}

char **cli_parse(const struct cli_command *command, const GOptionEntry *more, int argc, char **argv)
{
	gboolean help = FALSE;
	const GOptionEntry help_entries[] = {
		{"help", 'h', 0, G_OPTION_ARG_NONE, &help, "show this text", NULL}, {0}};
	const GOptionEntry *tables[OPTION_TABLES] = {command->options, more, help_entries};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GPtrArray) detached = detach_values(tables, command->options_first, argc, argv);
	g_autofree char **words = g_new0(char *, detached->len + 1);
	char **remaining = words, **operands;
	GError *error = NULL;
	bool separated = false;
	int count = 0;

	argc = (int)detached->len;
	memcpy(words, detached->pdata, argc * sizeof(*words));
	g_option_context_set_help_enabled(context, FALSE);
	g_option_context_set_strict_posix(context, command->options_first);
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		if (tables[i])
			g_option_context_add_main_entries(context, tables[i], NULL);
	if (!g_option_context_parse(context, &argc, &remaining, &error)) {
		cli_warn("%s; try `selfprof %s --help`", error->message, command->name);
		exit(STATUS_ERROR);
	}
	if (help) {
		printf("Usage: selfprof %s [OPTION...]%s%s\n\n%s\n\nOptions:\n", command->name,
		       command->operands ? " " : "", command->operands ? command->operands : "",
		       command->summary);
		for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
			print_options(tables[i]);
		if (command->epilogue)
			printf("\n%s\n", command->epilogue);
		exit(STATUS_OK);
	}

	/* GOption leaves the separator in when a word after it begins with a dash. */
	operands = g_new0(char *, argc + 1);
	for (int i = 1; i < argc; i++) {
		if (!separated && !strcmp(remaining[i], "--") && (i == 1 || !command->options_first))
			separated = true;
		else
			operands[count++] = g_strdup(remaining[i]);
	}
	return operands;
}

bool cli_parse_percent(const char *option, const char *text, double *share, GError **error)
{
	char *end;
	double percent = g_ascii_strtod(text, &end);
	const char *rest = end + strspn(end, " ");

	if (end == text || !(percent >= 0 && percent < 1e9) || (*rest && strcmp(rest, "%") != 0))
		return cli_set_error(error, "%s %s is not a percentage; try 25%%", option, text);
	*share = percent / 100;
	return true;
}

static void G_GNUC_PRINTF(1, 0) say(const char *format, va_list arguments)
{
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	g_autofree char *safe = text_safe(message);

	progress_end();
	fprintf(stderr, "selfprof: %s\n", safe);
}

void cli_warn(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
}

int cli_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
	return STATUS_ERROR;
}

int cli_fail(GError *error)
{
	cli_warn("%s", error->message);
	g_error_free(error);
	return STATUS_ERROR;
}

bool cli_set_error(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(CLI_ERROR, 0, format, arguments));
	va_end(arguments);
	return false;
}

static void do_nothing(int number)
{
	(void)number;
}

/* A handler, unlike SIG_IGN, does not outlive exec. */
void cli_survive_closed_pipes(void)
{
	static const int numbers[] = {SIGPIPE, SIGXFSZ};
	struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART}, old;

	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		if (!sigaction(numbers[i], NULL, &old) && old.sa_handler == SIG_DFL)
			sigaction(numbers[i], &action, NULL);
}
