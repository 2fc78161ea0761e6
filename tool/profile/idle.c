/* A thread is idle if it spent nearly all its life blocked in one place, and that place is a wait for
 * work: a condition variable or a semaphore, or wherever a whole pool sits. A wait for a mutex never is.
 * idle_processes.c has the rules that look at whole processes. */
#include "profile/idle.h"
#include "base/containers.h"
#include "profile/idle_processes.h"
#include "profile/scripts.h"
#include <string.h>

enum { SMALLEST_POOL = 4, PLACE_DEPTH = 6, UNWOKEN_SAMPLES = 3 };

#define IDLE_SHARE 0.97

struct parked {
	uint64_t place;
	const struct profile_sample *example; /* NULL if the thread was never blocked */
	uint64_t votes;
	struct amount there;
	uint64_t life_ns;
	bool idle;
};

struct idle {
	struct parked *threads;
	struct idle_processes *processes;
};

/* Only the innermost frames count, since grouping gives each thread's stacks a root of their own. */
static uint64_t place_of(const struct profile *profile, const struct profile_sample *sample)
{
	uint64_t place = sample->activity;
	uint32_t at = sample->stack;

	for (int i = 0; i < PLACE_DEPTH && at != PROFILE_NONE; at = profile->stacks[at].caller) {
		const struct function *function =
			&profile->functions[profile_function_at(profile, profile->stacks[at].location)];

		i += !function->machinery;
		if (function->kind != FUNCTION_GROUP && !function->machinery)
			place = (place + profile->stacks[at].location) * UINT64_C(0x9e3779b97f4a7c15);
	}
	return place;
}

static bool is_blocked(const struct profile_sample *sample)
{
	return SELFPROF_SAMPLE_STATE(sample->bits) == SELFPROF_STATE_BLOCKED;
}

/* A weighted majority vote finds the only place that can have most of a thread's time. */
static void find_places(const struct profile *profile, uint32_t event, struct parked *threads)
{
	const struct profile_sample *end = profile->samples + profile->sample_count;

	for (const struct profile_sample *sample = profile->samples; sample < end; sample++) {
		struct parked *thread = &threads[sample->thread];

		if (!view_includes(profile, event, sample))
			continue;
		thread->life_ns += sample->weight;
		if (!is_blocked(sample))
			continue;
		if (thread->place == place_of(profile, sample) && thread->example) {
			thread->votes += sample->weight;
		} else if (thread->votes > sample->weight) {
			thread->votes -= sample->weight;
		} else {
			thread->votes = sample->weight - thread->votes;
			thread->place = place_of(profile, sample);
			thread->example = sample;
		}
	}
	for (const struct profile_sample *sample = profile->samples; sample < end; sample++)
		if (sample->event == event && is_blocked(sample) &&
		    threads[sample->thread].place == place_of(profile, sample))
			amount_add(&threads[sample->thread].there, (struct amount){1, sample->weight});
}

static enum script_wait script_wait_at(const struct profile *profile, const struct parked *thread)
{
	return script_wait_of(profile, &profile->activities[thread->example->activity],
	                      thread->example->stack);
}

static bool is_parked(const struct profile *profile, uint32_t index, const struct parked *thread)
{
	static const char *const mutexes[] = {"mutex", "Mutex", "lock_wait", "rwlock", NULL};

	if (!thread->example || thread_is_main(profile, &profile->threads[index]) ||
	    thread->there.weight < IDLE_SHARE * thread->life_ns)
		return false;

	enum script_wait in_script = script_wait_at(profile, thread);
	return in_script ? in_script != SCRIPT_LOCKS
	                 : !profile_stack_ends_in(profile, thread->example->stack, mutexes);
}

/* A pool that keeps being woken in read or connect is waiting for replies, which is worth knowing. */
static bool waits_for_work(const struct profile *profile, const struct parked *thread, uint32_t pool)
{
	static const char *const signals[] = {"cond_wait", "cond_timedwait", "cond_clockwait",
	                                      "sem_wait",  "sem_timedwait",  "sem_clockwait",
	                                      NULL};
	const struct activity *activity = &profile->activities[thread->example->activity];

	if (script_wait_at(profile, thread) ||
	    profile_stack_ends_in(profile, thread->example->stack, signals))
		return true;
	return pool >= SMALLEST_POOL &&
	       (thread->there.samples <= UNWOKEN_SAMPLES || activity->kind == WAIT_SLEEP ||
	        g_str_has_prefix(activity->syscall, "epoll") ||
	        g_str_has_prefix(activity->syscall, "accept"));
}

struct idle *idle_find(const struct profile *profile, uint32_t event)
{
	struct idle *idle = g_new0(struct idle, 1);
	struct parked *threads = idle->threads = g_new0(struct parked, profile->thread_count + 1);
	g_autoptr(GHashTable) pools = index_map_new(); /* place -> its threads, less one */

	find_places(profile, event, threads);
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		threads[i].idle = is_parked(profile, i, &threads[i]);
		if (threads[i].idle)
			index_map_put(pools, threads[i].place, index_map_get(pools, threads[i].place) + 1);
	}
	for (uint32_t i = 0; i < profile->thread_count; i++)
		threads[i].idle =
			threads[i].idle &&
			waits_for_work(profile, &threads[i], index_map_get(pools, threads[i].place) + 1);
	idle->processes = idle_processes_find(profile, event, sample_is_idle, idle);
	return idle;
}

struct idle *idle_of_view(const struct view *view)
{
	bool wall = view->event != PROFILE_NONE && view->profile->events[view->event].measure->waits;

	return wall && !view->counts_idle ? idle_find(view->profile, view->event) : NULL;
}

void idle_free(struct idle *idle)
{
	if (!idle)
		return;
	idle_processes_free(idle->processes);
	g_free(idle->threads);
	g_free(idle);
}

bool sample_is_idle(const struct profile *profile, const struct profile_sample *sample, const void *data)
{
	const struct activity *activity = &profile->activities[sample->activity];
	const struct idle *idle = data;

	if (!idle || !is_blocked(sample) || activity->kind == WAIT_GIL)
		return false;
	if (activity->kind == WAIT_CHILD && g_str_has_prefix(activity->syscall, "futex"))
		return true;
	if (idle->processes && idle_processes_include(profile, idle->processes, sample))
		return true;
	return idle->threads[sample->thread].idle &&
	       idle->threads[sample->thread].place == place_of(profile, sample);
}

bool sample_is_not_idle(const struct profile *profile, const struct profile_sample *sample, const void *idle)
{
	return !sample_is_idle(profile, sample, idle);
}
