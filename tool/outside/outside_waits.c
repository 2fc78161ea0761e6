/* As in the library: schedstat says how long a thread was blocked, and looks say where. A thread is not
 * stopped for a look, so its stack is believed only if it has not run meanwhile. */
#include "outside/outside_waits.h"
#include "base/containers.h"
#include "outside/proc_files.h"

/* Blocked time that this many looks have found no stack for is given up as not seen. */
#define LOOKS_OF_GRACE 8
/* A wait that goes on is written in parts, in case the recorder is killed. */
#define LONGEST_PART (500 * MILLISECOND)
#define BLOCKED SELFPROF_SAMPLE_BITS(0, SELFPROF_STATE_BLOCKED)

static const struct outside_sample unseen = {.bits = BLOCKED | SELFPROF_WALK_NOT_SEEN};

static bool read_schedule(const struct traced_thread *thread, uint64_t *run_ns, uint64_t *runnable_ns)
{
	g_autofree char *text = proc_read(thread->process->pid, NULL, "task/%d/schedstat", thread->tid);
	char *rest;

	if (!text)
		return false;
	*run_ns = g_ascii_strtoull(text, &rest, 10);
	*runnable_ns = g_ascii_strtoull(rest, NULL, 10);
	return true;
}

/* "NUMBER ARGUMENTS... SP PC" in a system call, "-1 SP PC" outside one, or "running". */
static bool find_blockage(struct outside_walker *walker, struct traced_thread *thread, uint64_t run_ns,
                          struct outside_sample *found)
{
	g_autofree char *line = proc_read(thread->process->pid, NULL, "task/%d/syscall", thread->tid);
	struct registers registers = {.known = 1u << ARCH_SP, .interrupted = true};
	uint64_t after_ns, ignored;
	char *at;

	if (!line && read_schedule(thread, &after_ns, &ignored))
		image_dump_note(
			thread->process->dump,
			"Waits have no stacks: the process's memory cannot be read; see kernel.yama.ptrace_scope, or run this as root.");
	if (!line || line[0] == 'r')
		return false;
	*found = (struct outside_sample){.bits = BLOCKED, .call = g_ascii_strtoll(line, &at, 10) + 1};
	while (*at == ' ') {
		registers.value[ARCH_SP] = registers.pc;
		registers.pc = g_ascii_strtoull(at, &at, 16);
	}
	if (!registers.pc)
		return false;
	outside_walk_blocked(walker, thread, &registers, found);
	return read_schedule(thread, &after_ns, &ignored) && after_ns == run_ns;
}

static void emit(struct traced_thread *thread, struct outside_sample wait, uint64_t end_ns, int64_t length_ns)
{
	if (length_ns <= 0)
		return;
	wait.time_ns = end_ns;
	wait.weight = length_ns;
	traced_thread_emit(thread, wait);
	thread->waits.unplaced_ns -= length_ns;
	thread->waits.emitted_ns = end_ns;
}

static void emit_queued(struct traced_thread *thread, uint64_t now, uint64_t queued_ns)
{
	const struct wait_tally *tally = &thread->waits;
	unsigned bits = tally->is_blocked ? tally->wait.bits & ~BLOCKED : thread->last_bits;

	if (queued_ns)
		traced_thread_emit(
			thread, (struct outside_sample){
					now, queued_ns,
					.bits = bits | SELFPROF_SAMPLE_BITS(0, SELFPROF_STATE_RUNNABLE),
					.frame = tally->is_blocked ? tally->wait.frame : thread->last_frame});
}

void outside_waits_look(struct outside_walker *walker, struct traced_thread *thread)
{
	struct wait_tally *tally = &thread->waits;
	uint64_t run_ns, runnable_ns, now = clock_now();
	struct outside_sample found;

	if (!read_schedule(thread, &run_ns, &runnable_ns))
		return;
	if (!tally->looked_ns)
		*tally = (struct wait_tally){
			now, run_ns, runnable_ns, now,
			.unplaced_ns = (int64_t)subtract_or_zero(
				now, thread->start_ns + MIN(run_ns + runnable_ns, now - thread->start_ns))};

	int64_t certain_ns = tally->unplaced_ns;
	bool is_still = tally->is_blocked && run_ns == tally->run_ns;
	tally->unplaced_ns += (int64_t)(now - tally->looked_ns - (run_ns - tally->run_ns) -
	                                (runnable_ns - tally->runnable_ns));
	bool is_blocked = is_still || find_blockage(walker, thread, run_ns, &found);
	if (tally->is_blocked && !is_still) {
		int64_t share_ns =
			is_blocked ? certain_ns + (tally->unplaced_ns - certain_ns) / 2 : tally->unplaced_ns;

		emit(thread, tally->wait, MIN(tally->emitted_ns + MAX(share_ns, 0), now),
		     MIN(share_ns, tally->unplaced_ns));
	}
	emit_queued(thread, now, runnable_ns - tally->runnable_ns);
	if (is_blocked && !is_still)
		tally->wait = found;
	if (is_blocked && (!is_still || now - tally->emitted_ns >= LONGEST_PART)) {
		emit(thread, tally->wait, now, tally->unplaced_ns);
		tally->emitted_ns = now;
	} else if (!is_blocked &&
	           tally->unplaced_ns > (int64_t)(LOOKS_OF_GRACE * thread->process->all->plan.wall_period)) {
		emit(thread, unseen, now, tally->unplaced_ns);
	}
	tally->is_blocked = is_blocked;
	tally->looked_ns = now;
	tally->run_ns = run_ns;
	tally->runnable_ns = runnable_ns;
}

void outside_waits_close(struct traced_thread *thread, uint64_t now)
{
	struct wait_tally *tally = &thread->waits;

	if (tally->is_blocked)
		emit(thread, tally->wait, MAX(now, tally->looked_ns),
		     tally->unplaced_ns + (int64_t)subtract_or_zero(now, tally->looked_ns) / 2);
	tally->is_blocked = false;
}
