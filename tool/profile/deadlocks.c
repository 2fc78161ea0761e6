/* Each stuck thread points to the holder of its lock, so a walk from any of them ends, or meets a cycle. */
#include "profile/deadlocks.h"
#include "base/containers.h"

/* Threads are looked at one after another, so a cycle is believed once it has stood for this many looks. */
enum { LASTING_LOOKS = 3 };

struct stuck_thread {
	const struct profile_sample *wait; /* NULL if it is not stuck */
	uint32_t lock, holder;
	uint32_t walk; /* the first that came by, + 1 */
};

static void find_stuck(const struct profile *profile, uint32_t index, struct stuck_thread *threads)
{
	const struct profile_lock *lock = &profile->locks[index];
	const struct profile_sample *hold = &lock->tenures[lock->tenure_count - 1].sample;
	uint64_t look_ns = profile->events[lock->waits[0].event].period,
		 end_ns = profile->processes[lock->process].end_ns;

	if (SELFPROF_SAMPLE_STATE(hold->bits) != SELFPROF_STATE_BLOCKED)
		return;
	for (const struct profile_sample *wait = lock->waits; wait < lock->waits + lock->wait_count; wait++) {
		uint64_t from_ns = MAX(span_start(wait), span_start(hold)),
			 until_ns = MIN(wait->time_ns, hold->time_ns);

		if (profile->threads[wait->thread].ending != ENDING_EXITED &&
		    until_ns + LASTING_LOOKS * look_ns >= end_ns &&
		    until_ns >= from_ns + LASTING_LOOKS * look_ns)
			threads[wait->thread] = (struct stuck_thread){wait, index, hold->thread, 0};
	}
}

/* Rotation cuts a wait into one for each dump. */
static struct profile_sample whole_wait(const struct profile *profile, const struct stuck_thread *thread)
{
	const struct profile_sample *first = profile->locks[thread->lock].waits;
	struct profile_sample whole = *thread->wait;

	for (const struct profile_sample *part = thread->wait; part-- > first;)
		if (part->thread == whole.thread && part->stack == whole.stack &&
		    part->time_ns + profile->events[whole.event].period >= span_start(&whole))
			whole.weight = MAX(whole.weight, whole.time_ns - span_start(part));
	return whole;
}

static void add_cycle(struct profile *profile, const struct stuck_thread *threads, uint32_t first)
{
	uint32_t at = first;

	do {
		ARRAY_ADD(profile->deadlocked, profile->deadlocked_count,
		          (struct deadlocked_thread){whole_wait(profile, &threads[at]), threads[at].lock,
		                                     threads[at].holder == first});
		at = threads[at].holder;
	} while (at != first);
}

void profile_find_deadlocks(struct profile *profile)
{
	g_autofree struct stuck_thread *threads = NULL;

	if (!profile->lock_count)
		return;
	threads = g_new0(struct stuck_thread, profile->thread_count);
	for (uint32_t i = 0; i < profile->lock_count; i++)
		if (profile->locks[i].tenure_count)
			find_stuck(profile, i, threads);
	for (uint32_t start = 0; start < profile->thread_count; start++) {
		uint32_t at = start;

		for (; threads[at].wait && !threads[at].walk; at = threads[at].holder)
			threads[at].walk = start + 1;
		if (threads[at].walk == start + 1)
			add_cycle(profile, threads, at);
	}
}
