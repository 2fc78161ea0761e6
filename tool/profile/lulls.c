/* Of the waits in progress, the one that ends first has ended the lull. But ends are known only to a look,
 * and a wait for another thread ends just after that thread's own; so such waits have a handicap. A thread
 * that only ticks in the background ends many a lull and causes none, so it is chosen last. If the program
 * waits for that thread's end, its ticks may be what others wait for, and they yield only to sleeps and I/O.
 */
#include "profile/lulls.h"
#include "base/time_sort.h"
#include "profile/idle.h"
#include "profile/loading.h"

/* In looks. */
enum { FUTEX_HANDICAP = 3, CHILD_HANDICAP = 5, UNENDED_HANDICAP = 8, LONGEST_REACH = 20 };
enum { FEWEST_TICKS = 3 };

#define TICKING_SHARE 0.97

struct contender {
	uint64_t from_ns;
	uint64_t rank_ns;
	const struct profile_sample *wait;
	bool ticks, background;
};

struct thread_habits {
	uint64_t life_ns, dozing_ns, dozes;
	uint64_t last_wait_ns;
};

static bool dozes(const struct profile *profile, const struct profile_sample *sample)
{
	enum wait_kind kind = profile->activities[sample->activity].kind;

	return kind == WAIT_SLEEP || kind == WAIT_EVENT || wait_may_be_for_lock(kind);
}

static struct thread_habits *find_habits(const struct profile *profile, uint32_t wall)
{
	struct thread_habits *habits = g_new0(struct thread_habits, profile->thread_count);

	for (const struct profile_sample *sample = profile->samples;
	     sample < profile->samples + profile->sample_count; sample++) {
		if (!view_includes(profile, wall, sample) ||
		    profile->activities[sample->activity].kind == WAIT_CPU)
			continue;
		habits[sample->thread].life_ns += sample->weight;
		habits[sample->thread].dozing_ns += dozes(profile, sample) ? sample->weight : 0;
		habits[sample->thread].dozes += dozes(profile, sample);
	}
	return habits;
}

static bool is_left_behind(const struct profile *profile, uint32_t index)
{
	return profile->threads[index].ending != ENDING_EXITED &&
	       !thread_is_main(profile, &profile->threads[index]);
}

static uint64_t handicap_of(const struct profile *profile, const struct profile_sample *wait,
                            uint64_t look_ns)
{
	enum wait_kind kind = profile->activities[wait->activity].kind;
	bool unended = is_left_behind(profile, wait->thread) &&
	               wait->time_ns + look_ns >= profile->threads[wait->thread].end_ns;

	return look_ns * ((wait_may_be_for_lock(kind) ? FUTEX_HANDICAP
	                   : kind == WAIT_CHILD       ? CHILD_HANDICAP
	                                              : 0) +
	                  (unended ? UNENDED_HANDICAP : 0));
}

/* Many short waits are recorded as one, at the look that found the last; so each reaches back to the one
 * before. */
static GArray *list_contenders(const struct profile *profile, uint32_t wall)
{
	GArray *contenders = g_array_new(FALSE, FALSE, sizeof(struct contender));
	g_autofree struct thread_habits *habits = find_habits(profile, wall);
	struct idle *idle = idle_find(profile, wall);
	uint64_t look_ns = profile->events[wall].period;

	for (const struct profile_sample *wait = profile->samples;
	     wait < profile->samples + profile->sample_count; wait++) {
		struct thread_habits *thread = &habits[wait->thread];
		struct contender contender;

		if (wait->event != wall)
			continue;
		contender = (struct contender){
			span_start(wait), wait->time_ns + handicap_of(profile, wait, look_ns), .wait = wait};
		if (SELFPROF_SAMPLE_STATE(wait->bits) == SELFPROF_STATE_BLOCKED) {
			uint64_t before_ns =
				MAX(thread->last_wait_ns, profile->threads[wait->thread].start_ns);

			contender.from_ns = MIN(
				contender.from_ns,
				MAX(before_ns, subtract_or_zero(contender.from_ns, LONGEST_REACH * look_ns)));
			thread->last_wait_ns = wait->time_ns;
		}
		contender.ticks =
			dozes(profile, wait) && !thread_is_main(profile, &profile->threads[wait->thread]) &&
			thread->dozes >= FEWEST_TICKS && thread->dozing_ns >= TICKING_SHARE * thread->life_ns;
		contender.background = sample_is_idle(profile, wait, idle) ||
		                       (contender.ticks && is_left_behind(profile, wait->thread));
		g_array_append_val(contenders, contender);
	}
	idle_free(idle);
	sort_by_time(contenders->data, contenders->len, sizeof(struct contender));
	return contenders;
}

static int compare_contenders(const void *left, const void *right, void *unused)
{
	const struct contender *a = left, *b = right;

	(void)unused;
	if (a->background != b->background)
		return COMPARE(a->background, b->background);
	return a->rank_ns != b->rank_ns ? COMPARE(a->rank_ns, b->rank_ns) : COMPARE(a, b);
}

static const struct contender *first_in_progress(GSequence *begun, uint64_t now_ns)
{
	while (!g_sequence_is_empty(begun)) {
		GSequenceIter *first = g_sequence_get_begin_iter(begun);
		const struct contender *contender = g_sequence_get(first);

		if (contender->wait->time_ns > now_ns)
			return contender;
		g_sequence_remove(first);
	}
	return NULL;
}

static bool ends_by_itself(const struct profile *profile, const struct contender *contender)
{
	enum wait_kind kind = profile->activities[contender->wait->activity].kind;

	return !contender->ticks && !contender->background && (kind == WAIT_SLEEP || kind == WAIT_IO);
}

static const struct profile_sample *choose_wait(GSequence *begun, GSequence *independent, uint64_t now_ns)
{
	const struct contender *first = first_in_progress(begun, now_ns),
			       *other = first_in_progress(independent, now_ns);

	if (!first)
		return NULL;
	return first->ticks && other ? other->wait : first->wait;
}

static void cover(GArray *samples, struct profile_sample sample, uint64_t from_ns, uint64_t until_ns)
{
	struct profile_sample *last =
		samples->len ? &g_array_index(samples, struct profile_sample, samples->len - 1) : NULL;

	sample.time_ns = until_ns;
	sample.weight = until_ns - from_ns;
	if (last && last->time_ns == from_ns && samples_are_alike(last, &sample)) {
		last->time_ns = until_ns;
		last->weight += sample.weight;
	} else {
		g_array_append_val(samples, sample);
	}
}

void lulls_explain(struct profile *profile, struct timeshare *timeshare)
{
	uint32_t wall = profile_wall_event(profile);
	g_autoptr(GArray) contenders = wall == PROFILE_NONE
	                                       ? g_array_new(FALSE, FALSE, sizeof(struct contender))
	                                       : list_contenders(profile, wall);
	g_autoptr(GSequence) begun = g_sequence_new(NULL);
	g_autoptr(GSequence) independent = g_sequence_new(NULL);
	struct profile_sample nothing = {.stack = PROFILE_NONE};
	guint next = 0;

	for (guint i = 0; i < timeshare->lulls->len; i++) {
		struct lull lull = g_array_index(timeshare->lulls, struct lull, i);

		while (lull.from_ns < lull.until_ns) {
			uint64_t until_ns = lull.until_ns;
			const struct profile_sample *wait;

			for (; next < contenders->len; next++) {
				struct contender *contender =
					&g_array_index(contenders, struct contender, next);

				if (contender->from_ns > lull.from_ns) {
					until_ns = MIN(until_ns, contender->from_ns);
					break;
				}
				if (contender->wait->time_ns <= lull.from_ns)
					continue;
				g_sequence_insert_sorted(begun, contender, compare_contenders, NULL);
				if (ends_by_itself(profile, contender))
					g_sequence_insert_sorted(independent, contender, compare_contenders,
					                         NULL);
			}
			wait = choose_wait(begun, independent, lull.from_ns);
			if (wait)
				until_ns = MIN(until_ns, wait->time_ns);
			else if (nothing.stack == PROFILE_NONE)
				nothing = profile_placeholder(profile, NOTHING_RUNNING, 0);
			nothing.thread = lull.thread;
			cover(timeshare->samples, wait ? *wait : nothing, lull.from_ns, until_ns);
			lull.from_ns = until_ns;
		}
	}
}
