/* Names stay text, and quantities read as they should. */
#include "base/readable.h"
#include "unit.h"
#include <string.h>

static char *random_bytes(uint64_t *seed)
{
	static const char *const pieces[] = {"a",  "\033",         "\n",       "\xc2\x9b", "é",
	                                     "界", "\xe2\x80\xae", "\xf0\x9f", "\\"};
	GString *bytes = g_string_new(NULL);

	for (uint64_t count = unit_random(seed) % 40; count; count--) {
		if (unit_random(seed) % 2)
			g_string_append_c(bytes, 1 + unit_random(seed) % 255);
		else
			g_string_append(bytes, pieces[unit_random(seed) % G_N_ELEMENTS(pieces)]);
	}
	return g_string_free(bytes, FALSE);
}

static void any_bytes_become_valid_text_that_fits_any_width(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int i = 0; i < 5000; i++) {
		size_t width = 3 + unit_random(&seed) % 60;
		g_autofree char *bytes = random_bytes(&seed), *safe = text_safe(bytes),
				*again = text_safe(safe);
		g_autofree char *fitted = text_fit(safe, width);

		assert_true(g_utf8_validate(safe, -1, NULL));
		for (const char *at = safe; *at; at = g_utf8_next_char(at))
			assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
		assert_string_equal(safe, again);
		assert_int_equal(text_is_safe(bytes), !strcmp(bytes, safe));
		assert_true(text_is_safe(fitted));
		assert_in_range(text_width(fitted), 0, width);
	}
}

static void ordinary_names_are_left_alone(void **state)
{
	(void)state;
	assert_true(text_is_safe("std::vector<größe>::operator[] 世界"));
	assert_int_equal(text_width("e\xcc\x81界"), 3);
}

static void rounding_carries_into_the_next_unit_and_never_claims_the_whole(void **state)
{
	struct short_text texts[] = {text_duration(999.4e6),      text_duration(999.6e6),
	                             text_duration(7200e9),       text_count(1234567),
	                             text_percent(99999, 100000), text_percent(1, 0)};
	const char *wanted[] = {"999 ms", "1.00 s", "7200 s", "1,234,567", "99.9%", "0.0%"};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		assert_string_equal(texts[i].text, wanted[i]);
}

UNIT_MAIN(cmocka_unit_test(any_bytes_become_valid_text_that_fits_any_width),
          cmocka_unit_test(ordinary_names_are_left_alone),
          cmocka_unit_test(rounding_carries_into_the_next_unit_and_never_claims_the_whole))
