/* Every few ticks, compares what a thread was charged with what it used. A small difference is the chance of
 * where the ticks fell, and is worked off on system time. A large one is the perf event's, whose clock runs
 * on while a hypervisor or an interrupt has the CPU, and stands still while the kernel throttles it. */
#include "sources/balance.h"

#include "sources/perf_limits.h"

#define COMPARE_EVERY 8    /* ticks */
#define ASK_LIMIT_EVERY 32 /* comparisons */
#define CHANCE (8 * MILLISECOND)
/* From the end of one handler to the start of the next, with a tick's interrupt between them. */
#define LONGEST_RETURN (50 * MICROSECOND)
#define INSTALMENTS 8
/* Up to this part of the time, missing samples are taken for strays: those that fell in an interrupt, or met
 * a tick's signal. They are spread as the others are. */
#define STRAY_SHARE 16

/* Never all at once, which would put the whole error on one moment of the program. */
uint64_t balance_repay(struct thread *thread, uint64_t weight)
{
	int64_t *debt = &thread->balance.debt_ns;

	if (*debt > 0) {
		uint64_t extra = least(*debt, most(weight, *debt / INSTALMENTS));

		*debt -= (int64_t)extra;
		return weight + extra;
	}
	if (thread_random(thread) % 4)
		return weight;
	*debt = -(int64_t)excess(-*debt, weight);
	return 0;
}

uint64_t balance_system_time(struct thread *thread, uint64_t weight, uint64_t now)
{
	struct balance *balance = &thread->balance;

	/* The program has not moved since the last sample, so the kernel was busy with that. */
	if (balance->pc == balance->last_pc && now - balance->returned_ns < LONGEST_RETURN)
		return 0;

	int64_t change = balance->drift_ns > 0 ? (int64_t)least(balance->drift_ns, weight / 2)
	                                       : -(int64_t)least(-balance->drift_ns, weight);
	balance->drift_ns -= change;
	balance->recent_system_ns += weight / 2;
	return weight + change;
}

static void compare(struct thread *thread, bool limit_is_due)
{
	struct balance *balance = &thread->balance;
	uint64_t used = clock_read(thread_clock(0, CLOCK_EXACT)), period = thread->clock_period;
	int64_t drift = (int64_t)(used - balance->charged_ns) - balance->debt_ns, owed = 0;
	/* The more system time, the more room for chance, and the sooner its ticks will have made up for it.
	 */
	int64_t chance = (int64_t)(CHANCE + period + 2 * balance->recent_system_ns);
	bool far_short = drift > 2 * chance;

	if (drift < -chance)
		owed = drift;
	else if ((limit_is_due || far_short) && perf_limits_throttle(&thread->writer, period))
		owed = drift > 0 ? drift : 0;
	else if (drift > chance)
		owed = (int64_t)least(drift, (used - balance->compared_ns) / STRAY_SHARE);
	balance->debt_ns += owed;
	drift -= owed;
	if (drift > 2 * chance) { /* no sample is known to stand for it, so the report shows a gap */
		balance->charged_ns += drift - 2 * chance;
		drift = 2 * chance;
	}
	balance->drift_ns = drift;
	balance->compared_ns = used;
	balance->recent_system_ns /= 2;
}

/* Where only user time is sampled. Its clock advances by ticks, which is too rough to trim weights by, but
 * shows when to look at the kernel's limit. */
static void watch_user_time(struct thread *thread, bool limit_is_due)
{
	struct balance *balance = &thread->balance;
	uint64_t user = clock_read(thread_clock(0, CLOCK_USER)), used = user - balance->compared_ns;
	uint64_t missing = balance->is_open ? excess(used, balance->charged_ns) : 0;

	if ((limit_is_due || missing > used / 4 + thread->clock_period) &&
	    perf_limits_throttle(&thread->writer, thread->clock_period))
		balance->debt_ns += (int64_t)missing;
	balance->compared_ns = user;
	balance->charged_ns = 0;
	balance->is_open = true;
}

void balance_tick(struct thread *thread, bool whole)
{
	struct balance *balance = &thread->balance;

	if (whole && !balance->is_open) {
		balance->compared_ns = clock_read(thread_clock(0, CLOCK_EXACT));
		balance->charged_ns = balance->compared_ns - balance->debt_ns;
		balance->is_open = true;
	}
	if (++balance->ticks % COMPARE_EVERY)
		return;

	/* At the usual rate the limit is seldom in the way, and is read only when time goes missing. */
	bool limit_is_due = balance->ticks / COMPARE_EVERY % ASK_LIMIT_EVERY == 1 &&
	                    (!whole || thread->clock_period < MILLISECOND);
	if (whole)
		compare(thread, limit_is_due);
	else
		watch_user_time(thread, limit_is_due);
}
