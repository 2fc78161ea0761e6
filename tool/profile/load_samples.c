/* Moves one dump's samples into the profile, naming their stacks on the way. */
#include "base/terminal.h"
#include "profile/heap_ledger.h"
#include "profile/loading.h"
#include "profile/lock_evidence.h"
#include "symbols/dump_names.h"
#include <string.h>

enum root { ROOT_WHOLE, ROOT_CUT, ROOT_INCOMPLETE, ROOT_GUESSED, ROOT_NOT_SEEN, ROOTS };

/* Maps from the dump's indexes to the profile's, filled as they are needed. */
struct translation {
	struct profile *profile;
	const struct dump *dump;
	struct dump_names *names;
	uint32_t *modules;       /* the last is for code in no file */
	uint32_t *stacks[ROOTS]; /* a frame is a different stack under each root marker */
	uint32_t *label_sets;
	uint32_t *path;
	uint32_t events[SELFPROF_DUMP_MAX_EVENTS];
};

static uint32_t *unset_indexes(size_t count)
{
	return memset(g_new(uint32_t, count + 1), 0xff, (count + 1) * sizeof(uint32_t));
}

static uint32_t translate_location(struct translation *map, const struct dump_frame *frame, uint64_t time_ns,
                                   bool *timed)
{
	uint32_t *module = &map->modules[MIN(frame->module, map->dump->module_count)];

	if (frame->kind == SELFPROF_FRAME_KERNEL && frame->function == DUMP_NONE &&
	    dump_names_kernel(map->names)) {
		const struct symbols_location *found =
			symbols_lookup(dump_names_kernel(map->names), frame->offset);

		if (found->quality >= SYMBOLS_NAME)
			return profile_marker(map->profile, FUNCTION_KERNEL, found->frames[0].function);
	}
	if (frame->kind != SELFPROF_FRAME_NATIVE)
		return profile_named_location(map->profile, map->dump, frame);
	if (*module == PROFILE_NONE)
		*module = profile_module(
			map->profile, frame->module == DUMP_NONE ? NULL : &map->dump->modules[frame->module]);
	return profile_location(map->profile, *module, frame->offset,
	                        dump_names_find(map->names, frame, time_ns, timed));
}

static enum root root_of(const struct dump_sample *sample)
{
	if (sample->frame == DUMP_NONE || SELFPROF_SAMPLE_WALK_END(sample->bits) == SELFPROF_WALK_NOT_SEEN)
		return ROOT_NOT_SEEN;
	if (sample->bits & SELFPROF_SAMPLE_GUESSED)
		return ROOT_GUESSED;
	if (SELFPROF_SAMPLE_WALK_END(sample->bits) == SELFPROF_WALK_WHOLE)
		return ROOT_WHOLE;
	return SELFPROF_SAMPLE_WALK_END(sample->bits) == SELFPROF_WALK_CUT ? ROOT_CUT : ROOT_INCOMPLETE;
}

static bool enters_kernel(const struct dump *dump, const struct dump_frame *frame)
{
	return frame->kind == SELFPROF_FRAME_KERNEL &&
	       (frame->caller == DUMP_NONE || dump->frames[frame->caller].kind != SELFPROF_FRAME_KERNEL);
}

static uint32_t translate_stack(struct translation *map, const struct dump_sample *sample)
{
	static const char *const markers[ROOTS] = {NULL, "[cut]", "[incomplete]", "[guessed]", "[not seen]"};
	const struct dump *dump = map->dump;
	enum root root = root_of(sample);
	uint32_t at = sample->frame, length = 0, stack = PROFILE_NONE, *stacks;
	bool timed = false; /* the stack passes through an address that held other code at other times */

	if (!map->stacks[root])
		map->stacks[root] = unset_indexes(dump->frame_count);
	stacks = map->stacks[root];
	for (; at != DUMP_NONE && stacks[at] == PROFILE_NONE; at = dump->frames[at].caller)
		map->path[length++] = at;
	if (at != DUMP_NONE)
		stack = stacks[at];
	else if (markers[root])
		stack = profile_stack(map->profile, PROFILE_NONE,
		                      profile_marker(map->profile, FUNCTION_ROOT, markers[root]));
	while (length--) {
		at = map->path[length];
		if (enters_kernel(dump, &dump->frames[at]))
			stack = profile_stack(map->profile, stack,
			                      profile_marker(map->profile, FUNCTION_KERNEL, "[kernel]"));
		stack = profile_stack(map->profile, stack,
		                      translate_location(map, &dump->frames[at], sample->time_ns, &timed));
		stacks[at] = timed ? PROFILE_NONE : stack;
	}
	return stack;
}

static uint32_t translate_labels(struct translation *map, uint32_t labels)
{
	if (labels == DUMP_NONE)
		return PROFILE_NONE;
	if (map->label_sets[labels] == PROFILE_NONE)
		map->label_sets[labels] = profile_label_set(map->profile, &map->dump->labels[labels]);
	return map->label_sets[labels];
}

static uint32_t translate_event(struct profile *profile, const struct dump_event *event)
{
	const char *name = profile_text(profile, event->name);
	const struct measure *measure = measure_of(event->source, event->unit);

	for (uint32_t i = 0; i < profile->event_count; i++) {
		struct profile_event *known = &profile->events[i];

		if (known->name != name || known->unit != event->unit || known->measure != measure)
			continue;
		known->flags |= event->flags;
		if (event->source == SELFPROF_SOURCE_TIMER)
			known->source = SELFPROF_SOURCE_TIMER;
		return i;
	}
	if (profile->event_count == PROFILE_MAX_EVENTS) {
		profile_add_sentence(profile, profile->warnings,
		                     "the dumps have more than " G_STRINGIFY(
					     PROFILE_MAX_EVENTS) " different events; the rest are left out");
		return PROFILE_NONE;
	}
	return ARRAY_ADD(profile->events, profile->event_count,
	                 (struct profile_event){name, event->unit, measure, event->source, event->flags,
	                                        event->period, .clock = PROFILE_NONE});
}

/* Returns the dump's first clock event, or DUMP_NONE. */
static uint32_t translate_events(struct translation *map)
{
	const struct dump_event *events = map->dump->events;
	uint32_t clock = DUMP_NONE;

	for (uint32_t i = 0; i < SELFPROF_DUMP_MAX_EVENTS; i++)
		map->events[i] = events[i].name ? translate_event(map->profile, &events[i]) : PROFILE_NONE;
	for (uint32_t i = 0; i < SELFPROF_DUMP_MAX_EVENTS; i++) {
		struct profile_event *event;

		if (map->events[i] == PROFILE_NONE)
			continue;
		event = &map->profile->events[map->events[i]];
		event->used_cpu_ns += map->dump->header.cpu_ns;
		if (events[i].clock != DUMP_NONE && event->clock == PROFILE_NONE)
			event->clock = map->events[events[i].clock];
		if (event->measure == &heap_allocated && map->profile->heap.event == PROFILE_NONE)
			map->profile->heap.event = map->events[i];
		if (clock == DUMP_NONE && event_is_clock(event))
			clock = i;
	}
	return clock;
}

void totals_add_sample(struct event_totals *totals, const struct profile_sample *sample, bool phase)
{
	unsigned state = SELFPROF_SAMPLE_STATE(sample->bits);

	totals->samples++;
	totals->weight += sample->weight;
	totals->state_samples[state]++;
	totals->state_weight[state] += sample->weight;
	if (phase) {
		totals->phase_samples++;
		totals->phase_weight += sample->weight;
		return;
	}
	if (state == SELFPROF_STATE_RUNNING) {
		totals->user_samples++;
		totals->user_weight += sample->weight;
	}
	if (sample->bits & SELFPROF_SAMPLE_GUESSED)
		totals->guessed_weight += sample->weight;
	else
		totals->walk_weight[SELFPROF_SAMPLE_WALK_END(sample->bits)] += sample->weight;
	if (sample->bits & SELFPROF_SAMPLE_RECOVERED && !(sample->bits & SELFPROF_SAMPLE_GUESSED))
		totals->recovered_weight += sample->weight;
	if (sample->bits & SELFPROF_SAMPLE_TICK && state == SELFPROF_STATE_RUNNING) {
		totals->tick_samples++;
		totals->tick_weight += sample->weight;
	}
}

/* False for one of an event that is left out. */
static bool translate_sample(struct translation *map, const struct merge *merge,
                             const struct dump_sample *raw, const uint32_t *threads,
                             struct profile_sample *sample)
{
	struct profile *profile = map->profile;

	if (map->events[raw->event] == PROFILE_NONE)
		return false;
	*sample = (struct profile_sample){merge_time(merge, raw->time_ns), raw->weight,
	                                  .thread = threads[raw->thread], .event = map->events[raw->event],
	                                  .bits = raw->bits};
	/* The time before the process's earliest dump here is not part of the profile. */
	if (raw->bits & SELFPROF_SAMPLE_UNSTATED && profile->events[sample->event].measure->spans)
		sample->weight =
			MIN(sample->weight,
		            subtract_or_zero(sample->time_ns, profile->processes[merge->process].start_ns));
	if (raw->frame == DUMP_NONE && SELFPROF_SAMPLE_WALK_END(raw->bits) == SELFPROF_WALK_WHOLE)
		sample->bits |= SELFPROF_WALK_NOT_SEEN;
	sample->stack = translate_stack(map, raw);
	sample->label_set = translate_labels(map, raw->labels);
	sample->activity = profile_activity(profile, raw, map->dump->header.machine, sample->stack);
	return true;
}

static void merge_holds(struct translation *map, const struct merge *merge, const uint32_t *threads)
{
	for (size_t i = 0; i < map->dump->hold_count; i++) {
		const struct dump_hold *hold = &map->dump->holds[i];
		bool has_stack = hold->sample.frame != DUMP_NONE;
		struct profile_sample sample = {merge_time(merge, hold->sample.time_ns),
		                                .stack = PROFILE_NONE, .thread = threads[hold->sample.thread],
		                                .bits = hold->sample.bits};

		if (map->events[hold->sample.event] == PROFILE_NONE)
			continue;
		sample.event = map->events[hold->sample.event];
		if (has_stack)
			translate_sample(map, merge, &hold->sample, threads, &sample);
		lock_evidence_add_hold(merge->locks, &sample, hold);
	}
}

void merge_samples(const struct merge *merge, const uint32_t *threads)
{
	struct profile *profile = merge->profile;
	const struct dump *dump = merge->dump;
	struct profile_process *process = &profile->processes[merge->process];
	struct translation map = {
		.profile = profile,
		.dump = dump,
		.names = dump_names_open(profile->symbols, dump),
		.modules = unset_indexes(dump->module_count),
		.label_sets = unset_indexes(dump->labels_count),
		.path = g_new(uint32_t, MIN(dump->frame_count, SELFPROF_DUMP_MAX_DEPTH)),
	};
	uint32_t clock = translate_events(&map);

	process->clock = clock == DUMP_NONE ? process->clock : map.events[clock];
	for (size_t i = 0; i < G_N_ELEMENTS(map.events); i++)
		process->events |= map.events[i] == PROFILE_NONE ? 0 : UINT64_C(1) << map.events[i];
	for (size_t i = 0, subjects = 0; i < dump->sample_count; i++) {
		const struct dump_sample *raw = &dump->samples[i];
		bool has_subject = subjects < dump->subject_count && dump->subjects[subjects].sample == i;
		struct profile_sample sample;

		subjects += has_subject;
		if (i % 256 == 255)
			progress_show("Naming the stacks of samples", i, dump->sample_count);
		if (!translate_sample(&map, merge, raw, threads, &sample))
			continue;
		const struct dump_subject none = {0},
					  *subject = has_subject ? &dump->subjects[subjects - 1] : &none;
		if (wait_may_be_for_lock(profile->activities[sample.activity].kind) &&
		    profile->events[sample.event].measure->waits)
			lock_evidence_add_wait(merge->locks, map.names, &sample, subject);
		if (sample.event == profile->heap.event)
			heap_ledger_add(merge->heap, &sample, raw, subject);
		process->end_ns = MAX(process->end_ns, sample.time_ns);
		if (sample.event == profile->heap.event && raw->bits & SELFPROF_SAMPLE_CARRIED)
			continue;
		ARRAY_ADD(profile->samples, profile->sample_count, sample);
		totals_add_sample(&profile->events[sample.event].totals, &sample,
		                  raw->frame != DUMP_NONE &&
		                          dump->frames[raw->frame].kind == SELFPROF_FRAME_PHASE);
		process->sampled_cpu_ns += raw->event == clock ? sample.weight : 0;
	}
	merge_holds(&map, merge, threads);

	dump_names_close(map.names);
	for (int root = 0; root < ROOTS; root++)
		g_free(map.stacks[root]);
	g_free(map.modules);
	g_free(map.label_sets);
	g_free(map.path);
}
