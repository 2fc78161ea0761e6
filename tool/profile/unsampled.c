/* Accounts for the CPU time that no sample can see: a process's start before the library is ready, its exit
 * after the library is done, and processes that left no dump. Each is a difference between two of the
 * kernel's own totals, which the dumps hold. */
#include "profile/loading.h"
#include <string.h>

/* Phases that come to less than either of these are in the CPU line alone, and in no stack. */
#define LEAST_SHOWN_NS UINT64_C(10000000)
#define LEAST_SHOWN_SHARE 0.01

/* A parent learns only the sum of its children's time. What their dumps leave of it is taken for their exits
 * if it is no more than this for each, and this share of the child's own time. */
#define LONGEST_EXIT_NS UINT64_C(2000000)
#define LONGEST_EXIT_SHARE 0.05

/* Few programs take this long to load. */
#define DOUBTFUL_START_NS UINT64_C(100000000)

struct phase {
	const char *name;
	uint32_t process;
	uint64_t time_ns, weight;
};

/* A process through all its execs. It is kept at the index of its last image. */
struct life {
	uint64_t children_before_ns;
	uint64_t explained_ns,
		exits_ns; /* its children's time by their dumps, and the most their exits take */
};

struct run_account {
	bool partial;    /* paused, or with dumps missing: the kernel's totals cover more than it does */
	uint64_t end_ns; /* of its first process */
	uint64_t unrecorded_ns; /* what parents saw beyond their children's dumps */
	uint64_t strays_ns;     /* processes with dumps whose reaper is not known, and may be any of those */
};

struct ledger {
	struct profile *profile;
	GArray *phases;
	GHashTable *runs; /* id -> struct run_account */
	struct life *lives;
	uint32_t *last_images;
};

static struct run_account *run_of(const struct ledger *ledger, struct profile_process *process)
{
	struct run_account *run = g_hash_table_lookup(ledger->runs, &process->run_id);

	if (!run)
		g_hash_table_insert(ledger->runs, &process->run_id, run = g_new0(struct run_account, 1));
	return run;
}

static void add_phase(struct ledger *ledger, const char *name, uint32_t process, uint64_t time_ns,
                      uint64_t weight)
{
	struct phase phase = {name, process, time_ns, weight};

	if (weight)
		g_array_append_val(ledger->phases, phase);
}

static void add_start(struct ledger *ledger, uint32_t index)
{
	struct profile *profile = ledger->profile;
	const struct profile_process *process = &profile->processes[index];
	const struct profile_process *previous =
		process->previous == PROFILE_NONE ? NULL : &profile->processes[process->previous];
	uint64_t before_ns =
		subtract_or_zero(process->cpu_before_ns, previous ? previous->process_cpu_ns : 0);

	if (!process->start_cost_ns)
		return;
	add_phase(ledger, "[profiler start]", index, process->start_ns, process->start_cost_ns);
	if (previous && (!previous->process_cpu_ns || previous->stop == SELFPROF_STOP_SECCOMP))
		return;
	add_phase(ledger, process->flags & SELFPROF_DUMP_FORKED ? "[fork]" : "[exec and loader]", index,
	          process->start_ns, before_ns);
	if (before_ns >= DOUBTFUL_START_NS)
		profile_add_sentence(
			profile, profile->notes,
			"[exec and loader] is all that a process used before the library could start. That includes any program that it ran earlier without the library.");
}

static uint64_t children_of(const struct ledger *ledger, uint32_t last)
{
	return subtract_or_zero(ledger->profile->processes[last].children_cpu_ns,
	                        ledger->lives[last].children_before_ns);
}

static uint64_t reaped_total(const struct profile_process *process)
{
	return process->reaped_user_ns + process->reaped_system_ns;
}

static bool has_exit_record(const struct profile_process *process)
{
	return process->ending == ENDING_EXITED && !process->stop && !process->exit_by_parent;
}

/* Enters a process that has ended in its parent's account. */
static void credit_reaper(struct ledger *ledger, uint32_t last)
{
	struct profile_process *all = ledger->profile->processes, *process = &all[last];
	uint32_t parent =
		process->parent == PROFILE_NONE ? PROFILE_NONE : ledger->last_images[process->parent];
	struct run_account *run = run_of(ledger, process);
	uint64_t total_ns = process->process_cpu_ns + children_of(ledger, last);

	if (process->ending == ENDING_RUNNING)
		return;
	if (parent != PROFILE_NONE && process->end_ns <= all[parent].end_ns) {
		ledger->lives[parent].explained_ns += total_ns;
		ledger->lives[parent].exits_ns +=
			LONGEST_EXIT_NS + LONGEST_EXIT_SHARE * process->process_cpu_ns;
	} else if (!(process->flags & SELFPROF_DUMP_FIRST)) {
		run->strays_ns += process->end_ns <= run->end_ns ? total_ns : 0;
	}
}

static void add_end(struct ledger *ledger, uint32_t last)
{
	struct profile_process *process = &ledger->profile->processes[last];
	const struct life *life = &ledger->lives[last];
	struct run_account *run = run_of(ledger, process);
	uint64_t own_ns =
		subtract_or_zero(reaped_total(process), process->process_cpu_ns + process->children_cpu_ns);
	uint64_t children_ns = subtract_or_zero(children_of(ledger, last), life->explained_ns);

	if (run->partial)
		return;
	if (has_exit_record(process))
		add_phase(ledger, "[exit]", last, process->end_ns, own_ns);
	if (process->flags & SELFPROF_DUMP_ALONE)
		return;
	if (!has_exit_record(process))
		run->unrecorded_ns += own_ns;
	if (children_ns <= life->exits_ns)
		add_phase(ledger, EXIT_OF_CHILDREN, last, process->end_ns, children_ns);
	else
		run->unrecorded_ns += children_ns;
}

static void trace_lives(struct ledger *ledger)
{
	struct profile *profile = ledger->profile;

	for (uint32_t i = 0; i < profile->process_count; i++)
		ledger->last_images[i] = i;
	for (uint32_t i = profile->process_count; i--;) {
		struct profile_process *process = &profile->processes[i];
		struct run_account *run = run_of(ledger, process);
		struct life *life = &ledger->lives[ledger->last_images[i]];

		if (process->previous != PROFILE_NONE)
			ledger->last_images[process->previous] = ledger->last_images[i];
		life->children_before_ns = process->children_before_ns; /* the earliest image's holds */
		run->partial |= process->controlled || !process->start_cost_ns || process->has_gap ||
		                process->ending == ENDING_UNKNOWN;
		if (process->flags & SELFPROF_DUMP_FIRST)
			run->end_ns = MAX(run->end_ns, MAX(process->end_ns, process->reaped_ns));
	}
}

static void add_used(struct profile *profile, uint64_t events, uint64_t used_ns)
{
	for (uint32_t i = 0; i < profile->event_count; i++)
		profile->events[i].used_cpu_ns += events >> i & 1 ? used_ns : 0;
}

/* A phase is mostly system time, which a clock with the modifier `u` alone leaves out. */
static bool counts_system_time(const struct profile_event *clock)
{
	const char *modifiers = strchr(clock->name, ':');

	return !modifiers || !strchr(modifiers, 'u') || strchr(modifiers, 'k');
}

static bool add_sample(struct profile *profile, const struct phase *phase, uint32_t thread)
{
	struct profile_process *process = &profile->processes[phase->process];

	if (thread == PROFILE_NONE || process->clock == PROFILE_NONE ||
	    !counts_system_time(&profile->events[process->clock]))
		return false;

	uint32_t stack =
		profile_stack(profile, PROFILE_NONE, profile_marker(profile, FUNCTION_PHASE, phase->name));
	struct profile_sample sample = {phase->time_ns, phase->weight, stack,
	                                thread,         PROFILE_NONE,  .event = process->clock};
	ARRAY_ADD(profile->samples, profile->sample_count, sample);
	totals_add_sample(&profile->events[process->clock].totals, &sample, true);
	process->sampled_cpu_ns += phase->weight;
	return true;
}

/* For each image, its first thread if that is known, or else another. */
static uint32_t *main_threads(const struct profile *profile)
{
	uint32_t *threads = g_new(uint32_t, profile->process_count);

	memset(threads, 0xff, profile->process_count * sizeof(*threads));
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		const struct profile_thread *thread = &profile->threads[i];

		if (threads[thread->process] == PROFILE_NONE || thread_is_main(profile, thread))
			threads[thread->process] = i;
	}
	return threads;
}

static void enter_phases(const struct ledger *ledger)
{
	struct profile *profile = ledger->profile;
	const struct phase *phases = (const struct phase *)ledger->phases->data;
	g_autofree uint32_t *threads = main_threads(profile);
	uint64_t sum_ns = 0, used_ns = 0;

	for (guint i = 0; i < ledger->phases->len; i++) {
		struct profile_process *process = &profile->processes[phases[i].process];

		sum_ns += phases[i].weight;
		process->cpu_ns += phases[i].weight;
		add_used(profile, process->events, phases[i].weight);
	}
	for (uint32_t i = 0; i < profile->process_count; i++)
		used_ns += profile->processes[i].cpu_ns;

	bool shown = sum_ns >= LEAST_SHOWN_NS && sum_ns >= LEAST_SHOWN_SHARE * used_ns;
	for (guint i = 0; i < ledger->phases->len; i++)
		if (!shown || !add_sample(profile, &phases[i], threads[phases[i].process]))
			profile->unshown_phase_ns += phases[i].weight;
}

void profile_add_unsampled(struct profile *profile)
{
	g_autoptr(GArray) phases = g_array_new(FALSE, FALSE, sizeof(struct phase));
	g_autoptr(GHashTable) runs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	g_autofree struct life *lives = g_new0(struct life, profile->process_count);
	g_autofree uint32_t *last_images = g_new(uint32_t, profile->process_count);
	struct ledger ledger = {profile, phases, runs, lives, last_images};

	trace_lives(&ledger);
	for (uint32_t i = 0; i < profile->process_count; i++) {
		add_start(&ledger, i);
		if (last_images[i] == i)
			credit_reaper(&ledger, i);
	}
	for (uint32_t i = 0; i < profile->process_count; i++)
		if (last_images[i] == i)
			add_end(&ledger, i);
	enter_phases(&ledger);

	for (uint32_t i = 0; i < profile->process_count; i++) {
		struct run_account *run = run_of(&ledger, &profile->processes[i]);
		uint64_t unrecorded_ns = subtract_or_zero(run->unrecorded_ns, run->strays_ns);

		profile->unrecorded_cpu_ns += unrecorded_ns;
		add_used(profile, profile->processes[i].events, unrecorded_ns);
		run->unrecorded_ns = 0;
	}
}
