/* Expands the pattern that names a run's folder. */
#include "common/settings/output.h"

#include <stdbool.h>

#include "common/base/text.h"
#include "common/base/util.h"

#define DEFAULT_OUTPUT "selfprof-%e-%p"

/* 20261225-143000, in UTC: the time zone would take the heap and files. */
static void format_time(char *out, size_t size, uint64_t seconds)
{
	static const uint8_t lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
	uint64_t day = seconds / 86400, year = 1970, month = 0;

	for (;;) {
		bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
		uint64_t days = lengths[month] + (leap && month == 1);

		if (day < days)
			break;
		day -= days;
		year += month == 11;
		month = (month + 1) % 12;
	}
	size_t length =
		text_format(out, size, "%lu%lu", year * 10000 + (month + 1) * 100 + day + 1,
	                    1000000 + seconds / 3600 % 24 * 10000 + seconds / 60 % 60 * 100 + seconds % 60);
	out[length - 7] = '-';
}

void output_expand(char *out, size_t size, const char *pattern, const struct output_fields *fields)
{
	size_t length = 0;

	if (!*pattern)
		pattern = DEFAULT_OUTPUT;
	if (pattern[0] == '~' && (!pattern[1] || pattern[1] == '/') && fields->home) {
		length = text_format(out, size, "%s", fields->home);
		pattern++;
	}
	for (; *pattern; pattern++) {
		char field[32] = {*pattern};
		const char *text = field;
		int letter = *pattern == '%' ? text_lower(pattern[1]) : 0;

		if (letter == 'e')
			text = fields->program;
		else if (letter == 'h')
			text = fields->host;
		else if (letter == 'p' || letter == 'r')
			text_format(field, sizeof field, "%lu",
			            letter == 'p' ? fields->pid : excess(fields->rank, 1));
		else if (letter == 't')
			format_time(field, sizeof field, fields->seconds);
		else if (letter != '%')
			letter = 0;
		pattern += letter != 0;
		length += text_format(out + length, size - length, "%s", text);
	}
}

void output_program_name(char *out, size_t size, const char *path)
{
	const char *name = text_base_name(path);

	text_format(out, size, "%s", *name ? name : "program");
	for (char *c = out; *c; c++)
		if ((uint8_t)*c <= ' ' || *c == '\x7f' || (c == out && *c == '.'))
			*c = '_';
}

uint64_t output_find_rank(const char *(*variable)(const char *name))
{
	static const char names[][24] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK",   "PMI_RANK",
	                                 "MV2_COMM_WORLD_RANK",  "PALS_RANKID", "SLURM_PROCID"};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *value = variable(names[i]);

		if (value && *value >= '0' && *value <= '9')
			return text_take_number(&value, 10) + 1;
	}
	return 0;
}
