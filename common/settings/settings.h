/* The SELFPROF_* variables. One table drives the parser, `selfprof record`'s flags and the test of env.md. */
#ifndef SELFPROF_SETTINGS_SETTINGS_H
#define SELFPROF_SETTINGS_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SETTINGS_PREFIX "SELFPROF_"
#define SETTING_TEXT_MAX 1024
#define HIGHEST_FREQUENCY 20000
#define DEFAULT_FREQUENCY 1000

enum sample_source { SOURCE_AUTO, SOURCE_PERF, SOURCE_TIMER };

/* What SELFPROF_WITHOUT can pretend that the machine lacks. */
enum facility {
	FACILITY_FIND_OBJECT,
	FACILITY_REMOVE_ON_EXEC,
	FACILITY_INHERIT_THREAD,
	FACILITY_QUIET_TIMERS
};

/* One of the two is set. */
struct span {
	uint64_t nanoseconds, bytes;
};

/* Zero means unset, but where settings_defaults says otherwise. */
struct settings {
	uint64_t frequency, period, depth, max_samples, wall_frequency;
	uint64_t delay, duration, counter_interval, rotate; /* nanoseconds */
	uint64_t max_size, heap_period;
	bool max_size_given;
	struct span keep;
	uint64_t signal;
	uint64_t source, unwind, log; /* enum sample_source, unwind_mode and log_level */
	uint64_t follow, paused, python, kernel;
	uint64_t without, formats; /* a bit for each choice */
	char output[SETTING_TEXT_MAX], events[SETTING_TEXT_MAX], counters[SETTING_TEXT_MAX];
};

/* A little off the round number, so that periodic work cannot stay in step with the samples. */
static inline uint64_t settings_clock_period(uint64_t frequency)
{
	return 1007300000 / frequency;
}

enum setting_kind {
	SETTING_TEXT,
	SETTING_COUNT,
	SETTING_RATE,
	SETTING_PERIOD,
	SETTING_SECONDS,      /* a duration; a bare number is in seconds */
	SETTING_MILLISECONDS, /* the same, in milliseconds */
	SETTING_SIZE,
	SETTING_SPAN,
	SETTING_SIGNAL,
	SETTING_SWITCH,
	SETTING_CHOICE,
	SETTING_CHOICES,
};

/* Arrays rather than pointers, which would each need a relocation in every profiled process. */
struct setting {
	char name[20]; /* after the prefix */
	char flag;     /* the short option of `selfprof record`, or 0 */
	enum setting_kind kind;
	size_t offset;
	uint64_t low, high;
	char hint[88]; /* the choices, in order, between commas; or values to try */
	char help[80];
};

extern const struct setting settings_table[];
extern const size_t settings_count;

struct complaints {
	void (*report)(const char *message, void *context);
	void *context;
};

void settings_defaults(struct settings *settings);

/* Takes one value as a person typed it. A bad one is reported, and leaves the default or the nearest limit.
 */
void settings_set(struct settings *settings, const struct setting *setting, const char *value,
                  const struct complaints *complaints);

/* Defaults, then every SELFPROF_* entry of an environment. Uses no heap. */
void settings_read(struct settings *settings, char *const *environment, const struct complaints *complaints);

/* Writes the chosen words of a SETTING_CHOICES value, between commas. */
void settings_list_choices(const char *name, uint64_t bits, char *out, size_t size);

#endif
