/* Works out the trust figures, and puts them into sentences. */
#include "profile/trust.h"
#include "base/containers.h"
#include "base/readable.h"
#include "profile/derived_trust.h"
#include "profile/heap_trust.h"
#include <inttypes.h>

enum { MOST_SENTENCES = 4, FEW_SAMPLES = 50 };

/* Past this share of the CPU time used, the report says where what was not sampled went. */
#define MISSING_SHARE 0.03
/* A process this brief meets few of the ticks that sample system time. */
#define BRIEF_NS 5e7

static void add_totals(struct event_totals *sum, const struct event_totals *more)
{
	sum->samples += more->samples;
	sum->weight += more->weight;
	for (size_t i = 0; i < G_N_ELEMENTS(sum->state_weight); i++) {
		sum->state_samples[i] += more->state_samples[i];
		sum->state_weight[i] += more->state_weight[i];
	}
	for (size_t i = 0; i < G_N_ELEMENTS(sum->walk_weight); i++)
		sum->walk_weight[i] += more->walk_weight[i];
	sum->phase_weight += more->phase_weight;
	sum->guessed_weight += more->guessed_weight;
	sum->phase_samples += more->phase_samples;
	sum->user_samples += more->user_samples;
	sum->user_weight += more->user_weight;
	sum->recovered_weight += more->recovered_weight;
	sum->tick_samples += more->tick_samples;
	sum->tick_weight += more->tick_weight;
}

/* The event that measures the CPU time in a view of this one, or NULL. */
static const struct profile_event *clock_of(const struct profile *profile, uint32_t event)
{
	if (event != PROFILE_NONE && profile->events[event].clock != PROFILE_NONE)
		event = profile->events[event].clock;
	return event != PROFILE_NONE && event_is_clock(&profile->events[event]) ? &profile->events[event]
	                                                                        : NULL;
}

struct trust trust_figures(const struct profile *profile, uint32_t event)
{
	event = event_as_recorded(profile->events, event);

	const struct profile_event *clock = clock_of(profile, event);
	struct trust trust = {.used_cpu_ns = profile->unrecorded_cpu_ns};
	uint64_t walked;

	for (const struct profile_process *process = profile->processes;
	     process < profile->processes + profile->process_count; process++) {
		trust.used_cpu_ns += process->cpu_ns;
		trust.lost += process->lost;
		trust.cost_ns += process->handler_ns + process->service_ns;
		trust.abrupt_processes += process->ending == ENDING_ABRUPT;
		trust.running_processes += process->ending == ENDING_RUNNING;
	}
	if (event != PROFILE_NONE)
		trust.totals = profile->events[event].totals;
	if (clock) {
		uint64_t user_ns = clock->totals.user_weight;

		if (clock != &profile->events[event])
			add_totals(&trust.totals, &clock->totals);
		trust.used_cpu_ns = clock->used_cpu_ns;
		trust.sampled_cpu_ns = clock->totals.weight;
		trust.rate_hz = user_ns ? 1e9 * clock->totals.user_samples / user_ns : 0;
		trust.asked_hz = clock->period ? 1e9 / clock->period : 0;
	}
	walked = trust.totals.weight - trust.totals.phase_weight;
	trust.whole_share = walked ? (double)trust.totals.walk_weight[SELFPROF_WALK_WHOLE] / walked : 1;
	return trust;
}

static void G_GNUC_PRINTF(4, 5)
	add_line(GArray *lines, const char *topic, bool warning, const char *format, ...)
{
	struct trust_line line = {topic, NULL, warning};
	va_list arguments;

	va_start(arguments, format);
	line.text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_array_append_val(lines, line);
}

/* Names the causes of `missing_ns`, as far as they are known and matter. */
static void explain_missing(GString *text, const struct profile *profile, const struct trust *trust,
                            double missing_ns)
{
	double slight_ns = MISSING_SHARE / 3 * trust->used_cpu_ns, brief_ns = 0;
	double unrecorded_ns = MIN(profile->unrecorded_cpu_ns, missing_ns);
	double phase_ns = MIN(profile->unshown_phase_ns, missing_ns - unrecorded_ns);
	double rest_ns = missing_ns - unrecorded_ns - phase_ns;

	for (const struct profile_process *process = profile->processes;
	     process < profile->processes + profile->process_count; process++)
		if (process->cpu_ns < BRIEF_NS)
			brief_ns += (double)process->cpu_ns - process->sampled_cpu_ns;
	if (unrecorded_ns > slight_ns)
		g_string_append_printf(
			text,
			"; %s went to processes that have no dump here, or came after their dumps ended",
			text_duration(unrecorded_ns).text);
	if (phase_ns > slight_ns)
		g_string_append_printf(text, "; %s went to starting and exiting",
		                       text_duration(phase_ns).text);
	if (rest_ns > slight_ns)
		g_string_append_printf(text, "; %s is in no sample%s", text_duration(rest_ns).text,
		                       brief_ns - phase_ns > rest_ns / 2 && !trust->lost
		                               ? ", mostly in processes too brief to be sampled evenly"
		                               : "");
}

static void add_cpu(GArray *lines, const struct profile *profile, const struct trust *trust,
                    const struct profile_event *clock)
{
	uint64_t kernel_ns = clock->totals.state_weight[SELFPROF_STATE_KERNEL];
	double missing_ns = (double)trust->used_cpu_ns - trust->sampled_cpu_ns;
	bool short_of = !trust->running_processes && missing_ns > 0.15 * trust->used_cpu_ns + 2e7;
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%s sampled of %s used", text_duration(trust->sampled_cpu_ns).text,
	                text_duration(trust->used_cpu_ns).text);
	if (trust->used_cpu_ns)
		g_string_append_printf(text, " (%s)",
		                       text_percent(trust->sampled_cpu_ns, trust->used_cpu_ns).text);
	if (kernel_ns)
		g_string_append_printf(text, "; %s of it is system time", text_duration(kernel_ns).text);
	if (clock->totals.phase_weight)
		g_string_append_printf(text, "; %s of it was measured where no stack can be taken",
		                       text_duration(clock->totals.phase_weight).text);
	if (!trust->running_processes && missing_ns > MISSING_SHARE * trust->used_cpu_ns)
		explain_missing(text, profile, trust, missing_ns);
	add_line(lines, "CPU", short_of, "%s", text->str);
}

static void add_rate(GArray *lines, const struct trust *trust, const struct profile_event *clock)
{
	const struct event_totals *totals = &clock->totals;
	bool timer = clock->source == SELFPROF_SOURCE_TIMER || totals->tick_samples;
	bool mixed = timer && totals->tick_samples && totals->tick_samples < totals->user_samples;
	uint64_t taken = totals->samples - totals->phase_samples;
	bool few = taken < FEW_SAMPLES && trust->totals.samples == totals->samples;
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%s sample%s", text_count(taken).text, text_plural(taken));
	if (trust->rate_hz)
		g_string_append_printf(text, " at %.0f Hz", trust->rate_hz);
	if (trust->rate_hz && trust->rate_hz < 0.9 * trust->asked_hz)
		g_string_append_printf(text, " (%.0f Hz asked)", trust->asked_hz);
	g_string_append_printf(text, " of %s, from ", clock->name);
	if (mixed)
		g_string_append_printf(
			text, "perf events, and for %s of the time from CPU timers at the kernel's tick rate",
			text_percent(totals->tick_weight, totals->user_weight).text);
	else
		g_string_append(text, timer ? "CPU timers, which fire at most at the kernel's tick rate"
		                            : "perf events");
	if (clock->flags & SELFPROF_DUMP_EVENT_BY_TRAP)
		g_string_append(text, ", set to come by SIGTRAP");
	if (few && taken)
		g_string_append(text, "; too few for more than a rough picture");
	add_line(lines, "Rate", few || timer, "%s", text->str);
}

static void add_waits(GArray *lines, const struct profile *profile, const struct trust *trust,
                      const struct profile_event *wall)
{
	uint64_t life_ns = 0, weight = trust->totals.weight - trust->totals.phase_weight;
	bool controlled = false;

	for (uint32_t i = 0; i < profile->thread_count; i++)
		life_ns += profile->threads[i].end_ns - profile->threads[i].start_ns;
	for (uint32_t i = 0; i < profile->process_count; i++)
		controlled |= profile->processes[i].controlled;
	add_line(lines, "Wall", !controlled && weight < 0.9 * life_ns - 5e7,
	         "%s accounted for, of %s that the threads lived%s (%s); waits were looked for every %s",
	         text_duration(weight).text, text_duration(life_ns).text,
	         controlled ? ", pauses included" : "", text_percent(weight, life_ns).text,
	         text_duration(wall->period).text);
}

static void add_stacks(GArray *lines, const struct trust *trust)
{
	static const char *const causes[8] = {
		[SELFPROF_WALK_CUT] = "cut at SELFPROF_DEPTH",
		[SELFPROF_WALK_NO_RULE] = "end in code with no unwind data",
		[SELFPROF_WALK_BAD_MEMORY] = "end at unreadable memory",
		[SELFPROF_WALK_NO_REGISTER] = "end at a frame pointer that is not known",
		[SELFPROF_WALK_NOT_SEEN] = "not seen",
		[SELFPROF_WALK_COPY_END] = "go beyond the kernel's copy of the stack",
		[SELFPROF_WALK_HALF_BUILT] = "had a Python frame that was half built, or did not check out",
	};
	const struct event_totals *totals = &trust->totals;
	uint64_t walked = totals->weight - totals->phase_weight;
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%s whole", text_percent(trust->whole_share, 1).text);
	for (size_t i = SELFPROF_WALK_CUT; i < G_N_ELEMENTS(causes); i++)
		if (totals->walk_weight[i] > walked / 2000)
			g_string_append_printf(text, "; %s %s",
			                       text_percent(totals->walk_weight[i], walked).text, causes[i]);
	if (totals->guessed_weight > walked / 2000)
		g_string_append_printf(text, "; %s guessed, with callers that may be wrong",
		                       text_percent(totals->guessed_weight, walked).text);
	if (totals->recovered_weight)
		g_string_append_printf(text,
		                       "; %s rest on a frame recovered without unwind data, and checked",
		                       text_percent(totals->recovered_weight, walked).text);
	add_line(lines, "Stacks", trust->whole_share < 0.95, "%s", text->str);
}

const char *stop_reason(enum selfprof_dump_stop stop)
{
	static const char *const reasons[] = {
		[SELFPROF_STOP_NONE] = "",
		[SELFPROF_STOP_MAX_SIZE] = "the dump reached SELFPROF_MAX_SIZE",
		[SELFPROF_STOP_FILE_LIMIT] = "the dump reached the limit on file size (ulimit -f)",
		[SELFPROF_STOP_DISK_FULL] = "the disk was full",
		[SELFPROF_STOP_NO_MEMORY] = "no memory could be mapped (ulimit -v)",
		[SELFPROF_STOP_NO_DESCRIPTOR] = "the dump could not be opened again (ulimit -n)",
		[SELFPROF_STOP_SECCOMP] = "the program's seccomp filter forbids the profiler's calls",
		[SELFPROF_STOP_NO_NEXT_DUMP] = "the flight recorder could not begin its next dump",
	};

	return stop < G_N_ELEMENTS(reasons) ? reasons[stop] : "of a cause that this selfprof does not know";
}

static void add_lost(GArray *lines, const struct profile *profile, const struct trust *trust)
{
	g_autoptr(GString) why = g_string_new(NULL);
	uint32_t seen = 0;

	for (uint32_t i = 0; i < profile->process_count; i++) {
		unsigned stop = MIN(profile->processes[i].stop, 31);

		if (stop && !(seen & 1u << stop))
			g_string_append_printf(why, "%s %s",
			                       seen ? ", and because" : "; recording stopped early because",
			                       stop_reason(stop));
		seen |= stop ? 1u << stop : 0;
	}
	if (trust->lost)
		add_line(lines, "Lost", seen || trust->lost > trust->totals.samples / 100,
		         "%s sample%s (%s)%s", text_count(trust->lost).text, text_plural(trust->lost),
		         text_percent(trust->lost, (double)trust->lost + trust->totals.samples).text,
		         seen ? why->str : " taken but not stored");
	else
		add_line(lines, "Lost", seen, "%s%s", seen ? "an unknown number of samples" : "no samples",
		         why->str);
}

static void add_cost(GArray *lines, const struct profile *profile, const struct trust *trust)
{
	uint64_t handler_ns = 0, calls = 0;
	g_autoptr(GString) text = g_string_new(NULL);

	for (uint32_t i = 0; i < profile->process_count; i++) {
		handler_ns += profile->processes[i].handler_ns;
		calls += profile->processes[i].handler_calls;
	}
	if (!trust->cost_ns)
		return;
	g_string_printf(text, "%s in the profiler", text_duration(trust->cost_ns).text);
	if (trust->used_cpu_ns >= trust->cost_ns)
		g_string_append_printf(text, " (%s of CPU time)",
		                       text_percent(trust->cost_ns, trust->used_cpu_ns).text);
	if (calls)
		g_string_append_printf(text, ", %s a signal", text_duration((double)handler_ns / calls).text);
	if (profile->processes[0].flags & SELFPROF_DUMP_OUTSIDE)
		g_string_append(text, ", which is another process");
	else if (trust->cost_ns > handler_ns)
		g_string_append_printf(text, ", %s on its own thread",
		                       text_duration(trust->cost_ns - handler_ns).text);
	g_string_append(text, "; the kernel's work to interrupt and signal is extra, and usually larger");
	add_line(lines, "Cost",
	         trust->cost_ns >
	                 0.1 * (profile->until_ns - profile->from_ns) + 0.1 * trust->used_cpu_ns + 1e7,
	         "%s", text->str);
}

static void add_endings(GArray *lines, const struct profile *profile, const struct trust *trust)
{
	const struct profile_process *abrupt = NULL, *unseen = NULL;
	uint32_t unseen_count = 0;
	bool flight = false;

	for (uint32_t i = profile->process_count; i--;) {
		abrupt = profile->processes[i].ending == ENDING_ABRUPT ? &profile->processes[i] : abrupt;
		if (profile->processes[i].ending == ENDING_UNSEEN &&
		    !(profile->processes[i].flags & SELFPROF_DUMP_OUTSIDE)) {
			unseen = &profile->processes[i];
			unseen_count++;
		}
		flight |= profile->processes[i].flags & SELFPROF_DUMP_FLIGHT;
	}
	if (unseen)
		add_line(lines, "Ended", false,
		         "how %s (%" PRIu32 ")%s ended is not known: a Go program leaves no exit record",
		         unseen->program, unseen->pid, unseen_count > 1 ? " and others" : "");
	if (abrupt && trust->abrupt_processes == 1 && abrupt->fatal_signal)
		add_line(lines, "Ended", true,
		         "%s (%" PRIu32 ") ended abruptly, by signal %d; its samples up to then are here",
		         abrupt->program, abrupt->pid, abrupt->fatal_signal);
	else if (abrupt && trust->abrupt_processes == 1)
		add_line(
			lines, "Ended", true,
			"%s (%" PRIu32
			") ended abruptly, by a signal or an exit that bypassed libc; its samples up to then are here",
			abrupt->program, abrupt->pid);
	else if (abrupt)
		add_line(lines, "Ended", true,
		         "%" PRIu32 " processes ended abruptly, the first %s (%" PRIu32
		         "); their samples up to then are here",
		         trust->abrupt_processes, abrupt->program, abrupt->pid);
	if (trust->running_processes)
		add_line(lines, "Live", false, "%" PRIu32 " process%s still running when this was taken",
		         trust->running_processes, trust->running_processes == 1 ? " was" : "es were");
	if (flight)
		add_line(lines, "Window", false, "a flight recorder: only the most recent samples were kept");
}

static void add_unreached(GArray *lines, const struct profile *profile, const struct trust *trust)
{
	const GPtrArray *names = profile->unreached;
	g_autoptr(GString) text = g_string_new(NULL);

	if (!names->len)
		return;
	for (guint i = 0; i < MIN(names->len, MOST_SENTENCES); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
	g_string_append_printf(text, "%s cannot be preloaded",
	                       names->len > MOST_SENTENCES ? " and more" : "");
	if (profile->unrecorded_cpu_ns)
		g_string_append_printf(text, "; %s of CPU time went to such programs",
		                       text_duration(profile->unrecorded_cpu_ns).text);
	add_line(lines, "Missed",
	         !profile->unrecorded_cpu_ns ||
	                 profile->unrecorded_cpu_ns > MISSING_SHARE * trust->used_cpu_ns,
	         "%s; `selfprof record --outside` records them too", text->str);
}

static void add_sentences(GArray *lines, const char *topic, const GPtrArray *sentences)
{
	for (guint i = 0; i < MIN(sentences->len, MOST_SENTENCES); i++)
		add_line(lines, topic, true, "%s", (const char *)sentences->pdata[i]);
	if (sentences->len > MOST_SENTENCES)
		add_line(lines, topic, true, "and %u more; `selfprof info --json` lists them",
		         sentences->len - MOST_SENTENCES);
}

uint64_t unfiltered_weight(const struct profile *profile, uint32_t event)
{
	return profile->events[event].measure->derived ? profile->events[event].totals.weight
	                                               : trust_figures(profile, event).totals.weight;
}

static void clear_line(void *line)
{
	g_free(((struct trust_line *)line)->text);
}

GArray *trust_lines(const struct profile *profile, uint32_t event)
{
	uint32_t shown = event;

	event = event_as_recorded(profile->events, shown);

	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct trust_line));
	const struct profile_event *clock = clock_of(profile, event);
	struct trust trust = trust_figures(profile, event);

	g_array_set_clear_func(lines, clear_line);
	if (clock) {
		add_cpu(lines, profile, &trust, clock);
		add_rate(lines, &trust, clock);
	} else {
		add_line(lines, "CPU", false, "%s used", text_duration(trust.used_cpu_ns).text);
	}
	if (!clock && event != PROFILE_NONE && !profile->events[event].measure->waits)
		add_line(lines, "Rate",
		         trust.totals.samples < FEW_SAMPLES && profile->events[event].period != 1,
		         "%s sample%s for %s %s, from %s", text_count(trust.totals.samples).text,
		         text_plural(trust.totals.samples),
		         text_weight(trust.totals.weight, profile->events[event].unit).text,
		         profile->events[event].name, source_words(profile->events[event].source)->phrase);
	if (event != PROFILE_NONE && profile->events[event].measure->waits)
		add_waits(lines, profile, &trust, &profile->events[event]);
	if (event != PROFILE_NONE && profile->events[event].measure->of_heap) {
		heap_trust_add(lines, profile);
	} else if (event != shown) {
		struct trust_line line = derived_trust(profile, &profile->events[shown], &trust);

		g_array_append_val(lines, line);
	}
	if (trust.totals.weight > trust.totals.phase_weight)
		add_stacks(lines, &trust);
	add_lost(lines, profile, &trust);
	add_cost(lines, profile, &trust);
	add_endings(lines, profile, &trust);
	add_unreached(lines, profile, &trust);
	add_sentences(lines, "Note", profile->notes);
	add_sentences(lines, "Dumps", profile->warnings);
	add_sentences(lines, "Names", profile->symbol_warnings);
	return lines;
}
