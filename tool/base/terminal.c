/* Colour, width and the progress line. */
#include "base/terminal.h"
#include "base/readable.h"
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { PROGRESS_DELAY_US = 400000, PROGRESS_INTERVAL_US = 100000 };

static int64_t progress_due_us;
static bool progress_visible;

static bool takes_escapes(FILE *stream)
{
	const char *term = getenv("TERM");

	return !(term && !strcmp(term, "dumb")) && isatty(fileno(stream));
}

const char *terminal_style(FILE *stream, enum style style)
{
	static const char *const escapes[] = {
		[STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",   [STYLE_DIM] = "\033[2m",
		[STYLE_RED] = "\033[31m",  [STYLE_GREEN] = "\033[32m", [STYLE_YELLOW] = "\033[33m",
	};
	const char *no_color = getenv("NO_COLOR");

	return !(no_color && *no_color) && takes_escapes(stream) ? escapes[style] : "";
}

size_t terminal_width(FILE *stream)
{
	struct winsize size;

	return ioctl(fileno(stream), TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

void progress_show(const char *what, size_t done, size_t total)
{
	int64_t now_us = g_get_monotonic_time();

	if (!progress_due_us)
		progress_due_us = now_us + PROGRESS_DELAY_US;
	if (now_us < progress_due_us)
		return;
	progress_due_us = now_us + PROGRESS_INTERVAL_US;
	if (!takes_escapes(stderr))
		return;
	fprintf(stderr, "\r%s: %s%s%s\033[K", what, text_count(done).text, total ? " of " : "",
	        total ? text_count(total).text : "");
	progress_visible = true;
}

void progress_end(void)
{
	if (progress_visible)
		fputs("\r\033[K", stderr);
	progress_visible = false;
}

void terminal_print_wrapped(const char *text, int indent)
{
	size_t width = terminal_width(stdout), column = indent;
	g_auto(GStrv) words = g_strsplit(text, " ", -1);

	for (char **word = words; *word; word++) {
		if (word != words && width && column + 1 + text_width(*word) > width)
			column = printf("\n%*s", indent, "") - 1;
		else if (word != words)
			column += printf(" ");
		fputs(*word, stdout);
		column += text_width(*word);
	}
}
