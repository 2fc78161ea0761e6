/* A thread rests if its process hardly ran, and it spent most of its life waiting for work and was seldom
 * woken. So does a client of a slow server, whose wait is the answer; so a thread that rests is idle only if
 * others, which do not rest, were at work during its life. */
#include "profile/idle_processes.h"
#include "base/containers.h"
#include "profile/scripts.h"
#include "profile/wait_words.h"
#include <string.h>

enum { UNWOKEN_SAMPLES = 4 };

#define QUIET_CPU_SHARE 0.05
#define RESTING_SHARE 0.8
/* A thread that wakes between two looks gets a sample or two. */
#define MOST_SAMPLES_PER_LOOK 0.5
#define LEAST_WORK_SHARE 0.05

struct rest {
	uint64_t life_ns;
	struct amount events; /* in waits that are for work by their nature */
	struct amount input;  /* in those that may be for work or for a reply */
	bool rests, on_input, idle;
};

/* While a process had children. */
struct parenthood {
	uint32_t parent;
	uint64_t start_ns, end_ns;
};

struct idle_processes {
	struct rest *threads;
	uint32_t *first_images; /* of each image's process */
	GArray *parenthoods;    /* by parent and time, with no overlap */
};

static bool is_blocked(const struct profile_sample *sample)
{
	return SELFPROF_SAMPLE_STATE(sample->bits) == SELFPROF_STATE_BLOCKED;
}

static bool awaits_signal(const struct activity *activity)
{
	return g_str_has_prefix(activity->syscall, "rt_sig") || !strcmp(activity->syscall, "pause");
}

static bool awaits_event(const struct activity *activity)
{
	return activity->kind == WAIT_EVENT || g_str_has_prefix(activity->syscall, "accept") ||
	       awaits_signal(activity);
}

static bool awaits_input(const struct profile *profile, const struct profile_sample *sample)
{
	static const char *const signals[] = {"cond_wait", "cond_timedwait", "cond_clockwait",
	                                      "sem_wait",  "sem_timedwait",  "sem_clockwait",
	                                      NULL};
	static const char *const reads[] = {"read",   "readv",           "recvfrom", "recvmsg",
	                                    "msgrcv", "mq_timedreceive", NULL};
	const struct activity *activity = &profile->activities[sample->activity];
	enum script_wait in_script = script_wait_of(profile, activity, sample->stack);

	if (in_script)
		return in_script == SCRIPT_AWAITS_SIGNAL;
	if (activity->kind == WAIT_IO)
		return g_strv_contains(reads, activity->syscall);
	return activity->kind == WAIT_LOCK && profile_stack_ends_in(profile, sample->stack, signals) &&
	       !stack_takes_lock(profile, sample->stack);
}

static void find_resting(const struct profile *profile, uint32_t event, struct rest *threads)
{
	g_autofree uint64_t *cpu_ns = g_new0(uint64_t, profile->process_count);
	g_autofree uint64_t *life_ns = g_new0(uint64_t, profile->process_count);
	double look_ns = MAX(profile->events[event].period, 1);

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		struct rest *thread = &threads[sample->thread];
		uint32_t process = profile->threads[sample->thread].process;

		if (!view_includes(profile, event, sample))
			continue;
		thread->life_ns += sample->weight;
		life_ns[process] = MAX(life_ns[process], thread->life_ns);
		if (sample->event != event)
			cpu_ns[process] += sample->weight;
		else if (is_blocked(sample) && awaits_event(&profile->activities[sample->activity]))
			amount_add(&thread->events, (struct amount){1, sample->weight});
		else if (is_blocked(sample) && thread->input.samples <= UNWOKEN_SAMPLES &&
		         awaits_input(profile, sample))
			amount_add(&thread->input, (struct amount){1, sample->weight});
	}
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		struct rest *thread = &threads[i];
		uint32_t process = profile->threads[i].process;

		thread->on_input = thread->input.samples <= UNWOKEN_SAMPLES &&
		                   thread->input.weight > RESTING_SHARE * thread->life_ns;
		thread->rests =
			cpu_ns[process] <= QUIET_CPU_SHARE * life_ns[process] &&
			(thread->on_input ||
		         (thread->events.weight > RESTING_SHARE * thread->life_ns &&
		          thread->events.samples <=
		                  UNWOKEN_SAMPLES + MOST_SAMPLES_PER_LOOK * thread->life_ns / look_ns));
	}
}

static int compare_parenthoods(const void *left, const void *right)
{
	const struct parenthood *a = left, *b = right;

	return a->parent != b->parent ? COMPARE(a->parent, b->parent) : COMPARE(a->start_ns, b->start_ns);
}

static void find_parenthoods(const struct profile *profile, struct idle_processes *idle)
{
	struct parenthood *spans;
	guint kept = 0;

	for (uint32_t i = 0; i < profile->process_count; i++) {
		const struct profile_process *child = &profile->processes[i];

		idle->first_images[i] =
			child->previous == PROFILE_NONE ? i : idle->first_images[child->previous];
		if (child->parent != PROFILE_NONE && child->selected)
			g_array_append_val(
				idle->parenthoods,
				((struct parenthood){idle->first_images[child->parent],
			                             profile->processes[idle->first_images[i]].start_ns,
			                             child->end_ns}));
	}
	g_array_sort(idle->parenthoods, compare_parenthoods);
	spans = (struct parenthood *)idle->parenthoods->data;
	for (guint i = 0; i < idle->parenthoods->len; i++) {
		if (kept && spans[kept - 1].parent == spans[i].parent &&
		    spans[kept - 1].end_ns >= spans[i].start_ns)
			spans[kept - 1].end_ns = MAX(spans[kept - 1].end_ns, spans[i].end_ns);
		else
			spans[kept++] = spans[i];
	}
	g_array_set_size(idle->parenthoods, kept);
}

/* Children that come and go quickly leave gaps, so it is enough that they lived for half of the wait. */
static bool awaits_recorded_child(const struct profile *profile, const struct idle_processes *idle,
                                  const struct profile_sample *sample)
{
	const struct activity *activity = &profile->activities[sample->activity];
	const struct parenthood *spans = (const struct parenthood *)idle->parenthoods->data;
	const struct parenthood end = {idle->first_images[profile->threads[sample->thread].process],
	                               sample->time_ns, 0};
	uint64_t start_ns = span_start(sample), covered_ns = 0;
	guint low = 0, high = idle->parenthoods->len;

	if (activity->kind != WAIT_CHILD && !awaits_signal(activity))
		return false;
	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (compare_parenthoods(&spans[middle], &end) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- && spans[low].parent == end.parent && spans[low].end_ns > start_ns)
		covered_ns += subtract_or_zero(MIN(spans[low].end_ns, sample->time_ns),
		                               MAX(spans[low].start_ns, start_ns));
	return covered_ns && covered_ns >= sample->weight / 2;
}

enum { WORK_STEPS = 1024 };

static size_t step_at(const struct profile *profile, uint64_t time_ns)
{
	return MIN(time_ns, profile->until_ns) / (profile->until_ns / WORK_STEPS + 1);
}

static void find_idle(const struct profile *profile, uint32_t event, struct idle_processes *idle,
                      sample_test *is_idle, const void *data)
{
	uint64_t work_before[WORK_STEPS + 1] = {0};

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		enum wait_kind kind = profile->activities[sample->activity].kind;

		if (view_includes(profile, event, sample) && !idle->threads[sample->thread].rests &&
		    kind != WAIT_SLEEP && kind != WAIT_CHILD && kind != WAIT_OTHER &&
		    !is_idle(profile, sample, data))
			work_before[step_at(profile, subtract_or_zero(sample->time_ns, sample->weight / 2)) +
			            1] += sample->weight;
	}
	for (size_t step = 1; step <= WORK_STEPS; step++)
		work_before[step] += work_before[step - 1];
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		const struct profile_thread *thread = &profile->threads[i];
		uint64_t work_ns = subtract_or_zero(work_before[step_at(profile, thread->end_ns) + 1],
		                                    work_before[step_at(profile, thread->start_ns)]);

		idle->threads[i].idle =
			idle->threads[i].rests && work_ns >= LEAST_WORK_SHARE * idle->threads[i].life_ns;
	}
}

static bool has_several_selected(const struct profile *profile)
{
	const struct profile_process *first = NULL;

	for (const struct profile_process *process = profile->processes;
	     process < profile->processes + profile->process_count; process++) {
		if (process->selected && first &&
		    (process->pid != first->pid || process->host != first->host))
			return true;
		if (process->selected)
			first = process;
	}
	return false;
}

struct idle_processes *idle_processes_find(const struct profile *profile, uint32_t event,
                                           sample_test *is_idle, const void *data)
{
	struct idle_processes *idle;

	if (!has_several_selected(profile))
		return NULL;
	idle = g_new(struct idle_processes, 1);
	*idle = (struct idle_processes){g_new0(struct rest, profile->thread_count + 1),
	                                g_new0(uint32_t, profile->process_count),
	                                g_array_new(FALSE, FALSE, sizeof(struct parenthood))};
	find_resting(profile, event, idle->threads);
	find_parenthoods(profile, idle);
	find_idle(profile, event, idle, is_idle, data);
	return idle;
}

void idle_processes_free(struct idle_processes *idle)
{
	if (!idle)
		return;
	g_free(idle->threads);
	g_free(idle->first_images);
	g_array_unref(idle->parenthoods);
	g_free(idle);
}

bool idle_processes_include(const struct profile *profile, const struct idle_processes *idle,
                            const struct profile_sample *sample)
{
	const struct rest *thread = &idle->threads[sample->thread];

	if (thread->idle && (thread->on_input ? awaits_input(profile, sample)
	                                      : awaits_event(&profile->activities[sample->activity])))
		return true;
	return awaits_recorded_child(profile, idle, sample);
}
