/* Settings mean what they plainly mean, and what does not gets a message. */
#include <signal.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/process.h"
#include "common/settings/settings.h"
#include "unit.h"

static char complaint[512];

static void take_complaint(const char *message, void *context)
{
	(void)context;
	snprintf(complaint, sizeof complaint, "%s", message);
}

static struct settings with(const char *entry)
{
	char *environment[] = {"SELFPROF_COUNTERS=page-faults", (char *)entry, NULL};
	struct settings settings;

	complaint[0] = '\0';
	settings_read(&settings, environment, &(struct complaints){take_complaint, NULL});
	return settings;
}

#define MEANS(entry, field, value)                                      \
	do {                                                            \
		assert_int_equal(with("SELFPROF_" entry).field, value); \
		assert_string_equal(complaint, "");                     \
	} while (0)

#define REFUSED(entry, field, value, words)                             \
	do {                                                            \
		assert_int_equal(with("SELFPROF_" entry).field, value); \
		assert_non_null(strstr(complaint, words));              \
	} while (0)

static void quantities_take_their_usual_units(void **state)
{
	(void)state;
	MEANS("FREQ=1k", frequency, 1000);
	MEANS("FREQ=1000Hz", frequency, 1000);
	MEANS("FREQ=2.5 KHZ", frequency, 2500);
	MEANS("FREQ=10,000", frequency, 10000);
	MEANS("PERIOD=1e6", period, 1000000);
	MEANS("PERIOD=500us", period, 500000);
	MEANS("DELAY=0.5s", delay, SECOND / 2);
	MEANS("DELAY=.5", delay, SECOND / 2);
	MEANS("DURATION=2min", duration, 120 * SECOND);
	MEANS("COUNTER_INTERVAL=20", counter_interval, 20 * MILLISECOND);
	MEANS("MAX_SIZE=64MiB", max_size, 64 << 20);
	MEANS("MAX_SIZE=none", max_size, 0);
	MEANS("ROTATE=1h", max_size, 0);
	MEANS("KEEP=64M", keep.bytes, 64 << 20);
	MEANS("KEEP=30S", keep.nanoseconds, 30 * SECOND);
	MEANS("KEEP=100ms", keep.nanoseconds, 100 * MILLISECOND);
}

static void words_take_any_case_and_their_synonyms(void **state)
{
	(void)state;
	MEANS("FOLLOW=No", follow, false);
	MEANS("FOLLOW=TRUE", follow, true);
	MEANS("START=Paused", paused, true);
	MEANS("LOG=0", log, LOG_OFF);
	MEANS("SOURCE=Timer", source, SOURCE_TIMER);
	MEANS("SIGNAL=prof", signal, SIGPROF);
	MEANS("SIGNAL=SIGRTMIN+2", signal, SIGRTMIN + 2);
	MEANS("FORMAT= HTML , folded,", formats, 5);
	MEANS("freq=50", frequency, 50);
	MEANS("DEPTH=", depth, 2048);
}

static void what_an_env_file_leaves_around_a_value_changes_nothing(void **state)
{
	const char *const before[] = {"", " ", "\t", "\"", " '"}, *const after[] = {"", " ", "\r", "\"\r",
	                                                                            "' "};
	uint64_t seed = 1;

	(void)state;
	for (int i = 0; i < 500; i++) {
		unsigned rate = 1 + unit_random(&seed) % HIGHEST_FREQUENCY, wrapping = unit_random(&seed) % 5;
		char entry[64];

		snprintf(entry, sizeof entry, "SELFPROF_FREQ=%s%u%s%s", before[wrapping], rate,
		         i % 3 ? "" : ",", after[wrapping]);
		assert_int_equal(with(entry).frequency, rate);
		assert_string_equal(complaint, "");
	}
}

static void what_is_ambiguous_or_out_of_range_is_named(void **state)
{
	(void)state;
	REFUSED("FREQ=1,5", frequency, 0, "is not a rate");
	REFUSED("FREQ=-1", frequency, 0, "is not a rate");
	REFUSED("FREQ=0", frequency, 0, "under the least");
	REFUSED("FREQ=1e99", frequency, HIGHEST_FREQUENCY, "over the most");
	REFUSED("COUNTER_INTERVAL=5ms", counter_interval, 0, "10 ms");
	REFUSED("KEEP=30", keep.nanoseconds, 0, "with its unit");
	REFUSED("KEEP=5m", keep.bytes, 5 << 20, "could be minutes");
	REFUSED("FOLLOW=maybe", follow, true, "neither");
	REFUSED("SIGNAL=9", signal, SIGIO, "not a signal");
	REFUSED("FORMAT=html,pdf", formats, 1, "html,pdf");
	REFUSED("DEPHT=9", depth, 2048, "did you mean SELFPROF_DEPTH?");
}

UNIT_MAIN(cmocka_unit_test(quantities_take_their_usual_units),
          cmocka_unit_test(words_take_any_case_and_their_synonyms),
          cmocka_unit_test(what_an_env_file_leaves_around_a_value_changes_nothing),
          cmocka_unit_test(what_is_ambiguous_or_out_of_range_is_named))
