/* A lock may change hands a hundred times between two looks, so what its holder did around a look says
 * nothing. Only two things are believed. A look that finds the holder blocked has its stack there and then.
 * And a thread that has had to do with a contended lock checks, at each sample of its own, whether it holds
 * it. Whether the lock says that it has waiters is no guide: it forgets them for a while at each handover. */
#include "sources/holders.h"

#include "capture/preamble.h"
#include "common/base/process.h"
#include "common/dump/module_record.h"
#include "common/unwind/loaded.h"

#define LAYOUT_BITS 3
#define WATCHED_LOCKS 4
#define WATCH_FOR SECOND
#define SETS 128
#define WAYS 4
#define LOCATED 64
/* How far back a wait can reach from the look that finds it. */
#define LONGEST_REACH 8 /* looks */

/* Written by the service thread, and read by the thread's handler. */
struct lock_watch {
	uintptr_t site; /* its address, above its layout */
	uint64_t until_ns;
};

struct contended_lock {
	uintptr_t address;
	uint64_t looked_ns;
	uint64_t stated; /* a hash of its last record, and of the dump that has it */
	unsigned holder_slot;
	pid_t last_tid;
};

struct holder_state {
	pid_t tid; /* 0 if it is not known */
	enum selfprof_thread_state state;
	uint64_t cpu_ns; /* while it is blocked */
	struct blockage *blockage;
};

static size_t watches_offset;
BULKY static struct contended_lock contended[SETS][WAYS];

static struct lock_watch *watches_of(const struct thread *thread)
{
	return thread_state(thread, watches_offset);
}

void holders_configure(void)
{
	watches_offset = thread_reserve_state(WATCHED_LOCKS * sizeof(struct lock_watch));
}

static uint64_t dump_key(const struct writer *writer)
{
	return mix((uint64_t)process.pid << 32 | writer->generation);
}

void holders_locate(struct writer *writer, uintptr_t lock)
{
	static uint64_t located[LOCATED];
	uint64_t key = mix(lock ^ dump_key(writer));

	if (!lock || located[key % LOCATED] == key)
		return;
	if (!lock_words_can_be_read())
		note(writer, "The holders of locks are not known: process_vm_readv is not allowed here.");
	bool held = loaded_hold();
	struct module *module = &modules[held ? modules_find(lock) : modules_find_while_unloading(lock)];
	if (held)
		loaded_release();
	if (!module->id || load_acquire(module->described) == writer->generation ||
	    module_record_write(writer, module))
		located[key % LOCATED] = key;
}

static void watch(struct thread *thread, struct lock_site lock, uint64_t now)
{
	struct lock_watch *watches = watches_of(thread), *chosen = watches;
	uintptr_t site = lock.address << LAYOUT_BITS | lock.layout;

	for (struct lock_watch *next = watches + 1; next < watches + WATCHED_LOCKS && chosen->site != site;
	     next++)
		chosen = next->site == site || next->until_ns < chosen->until_ns ? next : chosen;
	store_relaxed(chosen->site, site);
	store_relaxed(chosen->until_ns, now + WATCH_FOR + SECOND / settings.wall_frequency);
}

static struct contended_lock *entry_for(uintptr_t address)
{
	struct contended_lock *set = contended[mix(address) % SETS], *oldest = set;

	for (struct contended_lock *entry = set; entry < set + WAYS; entry++) {
		if (entry->address == address)
			return entry;
		oldest = entry->looked_ns < oldest->looked_ns ? entry : oldest;
	}
	*oldest = (struct contended_lock){.address = address};
	return oldest;
}

static bool is_owner(const struct thread *thread, struct lock_owner owner)
{
	return thread && (owner.handle ? thread->handle == owner.handle : thread->tid == owner.tid);
}

static struct thread *find_owner(struct lock_owner owner, unsigned *last_slot)
{
	for (unsigned i = 0, count = threads_slot_count(); i < count; i++) {
		struct thread *thread = threads_at((*last_slot + i) % count);

		if (is_owner(thread, owner)) {
			*last_slot = thread->slot;
			return thread;
		}
	}
	return NULL;
}

/* False if the holder was blocked and has moved on. To call that running would favour code that runs. */
static bool look_at_holder(const struct holders_round *round, struct lock_site lock, struct thread *holder,
                           struct holder_state *seen, struct labels *labels)
{
	uint64_t cpu_ns = task_cpu_ns(holder);
	struct blockage *still = round->still_blocked(holder, cpu_ns);
	enum look_result result =
		still ? SEEN_BLOCKED
		      : task_find_blockage(holder, cpu_ns, round->walker, seen->blockage, labels);

	seen->tid = holder->tid;
	if (result != SEEN_BLOCKED)
		return result != SEEN_WAKING;
	*seen = (struct holder_state){holder->tid, SELFPROF_STATE_BLOCKED, cpu_ns,
	                              still ? still : seen->blockage};
	/* It may have let go between the reading of the lock and that of its clock. */
	return still || (is_owner(holder, lock_words_owner(lock)) && task_cpu_ns(holder) == cpu_ns);
}

static uint64_t state_key(const struct writer *writer, const struct holder_state *seen)
{
	return mix(dump_key(writer) ^ seen->cpu_ns) + ((uint64_t)seen->tid << 2 | seen->state);
}

static void state_holder(const struct holders_round *round, struct thread *waiter,
                         struct contended_lock *entry, const struct holder_state *seen, uint64_t since_ns)
{
	struct blockage *blockage =
		seen->cpu_ns ? seen->blockage : &(struct blockage){.stack = STACK_NOT_SEEN};
	const struct sample sample = {SELFPROF_RECORD_HOLD,
	                              since_ns,
	                              .weight = round->time_ns - since_ns,
	                              .event = round->event,
	                              .call = blockage->call,
	                              .bits = SELFPROF_SAMPLE_BITS(0, seen->state),
	                              .object = entry->address,
	                              .other_tid = seen->tid,
	                              .awaited = blockage->lock.address};

	if (entry->stated != state_key(round->writer, seen) &&
	    capture_emit(round->writer, waiter, &blockage->stack, &sample, round->time_ns))
		entry->stated = state_key(round->writer, seen);
}

void holders_look(const struct holders_round *round, struct thread *waiter, struct lock_site lock, bool still)
{
	uint64_t interval = SECOND / settings.wall_frequency, now = round->time_ns;
	struct blockage blockage;
	struct holder_state seen = {0, SELFPROF_STATE_RUNNING, 0, &blockage};
	struct labels labels;

	watch(waiter, lock, now);

	struct contended_lock *entry = entry_for(lock.address);
	if (entry->looked_ns == now)
		return;
	uint64_t reach =
		entry->looked_ns ? least((now - entry->looked_ns) / 2, LONGEST_REACH * interval) : interval;
	entry->looked_ns = now;

	struct lock_owner owner = lock_words_owner(lock);
	struct thread *holder = owner.tid || owner.handle ? find_owner(owner, &entry->holder_slot) : NULL;
	/* A holder in another process marks no samples, so it is believed only while it plainly keeps the
	 * lock. */
	bool keeps = still && owner.tid == entry->last_tid;
	entry->last_tid = owner.tid;
	if (holder)
		watch(holder, lock, now);
	else if (owner.tid && owner.shared && keeps)
		seen.tid = owner.tid;
	else if (owner.tid || owner.handle || owner.ownerless)
		seen.state = SELFPROF_STATE_BLOCKED;
	if (holder && !look_at_holder(round, lock, holder, &seen, &labels))
		return;
	/* The time of each look says which of a running holder's samples to believe. */
	if (holder && seen.state == SELFPROF_STATE_RUNNING)
		entry->stated = 0;
	state_holder(round, waiter, entry, &seen, excess(now, reach));
}

void holders_mark_sample(struct thread *thread, struct captured_stack *stack, const struct sample *sample)
{
	const struct lock_watch *watches = watches_of(thread);

	for (const struct lock_watch *watched = watches; watched < watches + WATCHED_LOCKS; watched++) {
		if (sample->time >= load_relaxed(watched->until_ns))
			continue;

		uintptr_t site = load_relaxed(watched->site);
		struct lock_site lock = {site >> LAYOUT_BITS, site % (1 << LAYOUT_BITS)};
		struct sample hold = *sample;

		hold.type = SELFPROF_RECORD_HOLD;
		hold.object = lock.address;
		if (is_owner(thread, lock_words_owner(lock)))
			capture_emit(&thread->writer, thread, stack, &hold, sample->time);
	}
}
