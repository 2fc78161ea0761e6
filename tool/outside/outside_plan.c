/* Chooses the one event that is sampled, and says what is left out. */
#include "outside/outside_plan.h"
#include "base/cli.h"
#include "common/base/log.h"
#include "common/event/names.h"
#include "common/event/perf.h"
#include <errno.h>
#include <unistd.h>

enum { MOST_NAMED = 8 };

static void G_GNUC_PRINTF(3, 4)
	tell(const struct settings *settings, struct tracees *all, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (settings->log != LOG_OFF)
		cli_warn("%s", text);
	g_ptr_array_add(all->notes, g_strdup_printf("%c%s.", g_ascii_toupper(text[0]), text + 1));
}

static void list_unavailable(const struct settings *settings, bool asks_heap, GString *list)
{
	const struct {
		bool asked;
		const char *name;
	} options[] = {{asks_heap, "the heap"},
	               {*settings->counters, "--counters"},
	               {settings->keep.bytes || settings->keep.nanoseconds, "--keep"},
	               {settings->rotate, "--rotate"},
	               {settings->delay, "--delay"},
	               {settings->paused, "--start paused"},
	               {settings->max_samples, "--max-samples"},
	               {settings->source == SOURCE_TIMER, "--source timer"}};

	for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
		if (options[i].asked)
			g_string_append_printf(list, ", %s", options[i].name);
}

static void choose_period(const struct settings *settings, const struct event_spec *spec,
                          struct perf_event_attr *attr)
{
	uint64_t hertz = attr->freq ? attr->sample_freq : settings->frequency;

	if (!attr->freq && !attr->sample_period)
		attr->sample_period = settings->period;
	if (perf_is_clock(attr)) {
		if (attr->freq || !attr->sample_period)
			attr->sample_period = settings_clock_period(
				MIN(hertz ? hertz : DEFAULT_FREQUENCY, HIGHEST_FREQUENCY));
		attr->sample_period = MAX(attr->sample_period, SECOND / HIGHEST_FREQUENCY);
		attr->freq = 0;
	} else if (!attr->sample_period) {
		attr->freq = hertz && perf_is_hardware(attr);
		attr->sample_period = attr->freq ? hertz : spec->default_period;
	}
}

/* On this process, where nothing but the rules of the machine can refuse it. Returns 0 or an errno. */
static int try_event(struct perf_event_attr attr)
{
	int fd;

	attr.disabled = 1;
	fd = perf_open(&attr, 0, -1, -1, true);
	return fd < 0 ? -fd : close(fd);
}

bool outside_plan(const struct settings *settings, bool asks_heap, struct perf_event_attr *attr,
                  struct tracees *all, GError **error)
{
	struct event_spec specs[MOST_NAMED + 1], *spec = NULL;
	g_autoptr(GString) unavailable = g_string_new(NULL);
	struct dump_plan *plan = &all->plan;
	char why[384];
	int count = event_names_parse(settings->events, specs, MOST_NAMED, why, sizeof(why)), problem;

	if (count < 0 && *settings->events)
		return cli_set_error(error, "SELFPROF_EVENTS: %s", why);
	for (int i = 0; i < count; i++)
		plan->wall_period = specs[i].wall ? SECOND / settings->wall_frequency : plan->wall_period;
	for (int i = 0; i < count; i++) {
		if (!spec && !specs[i].wall && (!plan->wall_period || perf_is_clock(&specs[i].attr)))
			spec = &specs[i];
		else if (!specs[i].wall)
			g_string_append_printf(unavailable, ", %s as a second event", specs[i].name);
	}
	if (!spec)
		event_names_parse("task-clock", spec = &specs[MOST_NAMED], 1, why, sizeof(why));
	*attr = spec->attr;
	choose_period(settings, spec, attr);
	if ((problem = try_event(*attr))) {
		event_explain(attr, problem, why, sizeof(why));
		return cli_set_error(error,
		                     "recording from outside needs perf events, and %s does not open: %s",
		                     spec->name, why);
	}
	/* There is no signal here, so the kernel can be sampled like the rest, by whoever may. */
	if (perf_is_clock(attr) && !spec->privilege_given) {
		attr->exclude_kernel = 0;
		attr->exclude_kernel = all->lacks_system_time = try_event(*attr) != 0;
	}
	plan->has_kernel_frames = settings->kernel && !attr->exclude_kernel;
	attr->exclude_callchain_kernel = !plan->has_kernel_frames;
	if (settings->kernel && !plan->has_kernel_frames)
		tell(settings, all, "%s; recording without them",
		     all->lacks_system_time ? KERNEL_NOT_ALLOWED
		                            : "kernel frames need an event that counts in the kernel");
	list_unavailable(settings, asks_heap, unavailable);
	if (unavailable->len)
		tell(settings, all, "left out, as only the preloaded library can do it: %s",
		     unavailable->str + 2);
	g_strlcpy(plan->event, spec->name, sizeof(plan->event));
	plan->period = attr->freq ? 0 : attr->sample_period;
	plan->is_clock = perf_is_clock(attr);
	plan->max_size = settings->max_size;
	return true;
}
