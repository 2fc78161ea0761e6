/* A second clock event on each thread overflows only in the kernel, into a ring, and raises no signal: one
 * would cut the system call short. The tick still says how much system time there is, and under which stack
 * of the program's. The ring only says what the kernel does when it is entered from that place, by those
 * callers. So no time is counted twice, and the ring may overwrite itself. */
#include "sources/kernel_frames.h"

#include <errno.h>

#include "capture/preamble.h"
#include "common/base/descriptors.h"
#include "common/event/perf.h"
#include "common/unwind/memory.h"
#include "sources/perf_limits.h"
#include "sources/source.h"

#define RING_SIZE (64 << 10)
#define MOST_FRAMES 64
#define MOST_SHARES 8
/* A call that is to be made again has been wound back by one instruction. */
#define LONGEST_CALL_INSTRUCTION 4

/* Callers are told apart by the return addresses in this much of the stack. */
#define STACK_WORDS 64
#define REGISTERS (2 + ARCH_HAS_LINK_REGISTER) /* which comes just before the stack pointer */

struct kernel_entry {
	const struct registers *at;
	uint64_t stack[STACK_WORDS];
	uint64_t returns; /* a bit for each word that is a return address */
	bool has_link;    /* the link register is one */
};

struct kernel_ring {
	struct perf_event_mmap_page *page; /* NULL when not open */
	uint64_t seen_head;
	bool was_tried;
};

static size_t state_offset, frames_offset;
static bool is_on;
static int mappings;

static struct kernel_ring *ring_of(const struct thread *thread)
{
	return thread_state(thread, state_offset);
}

/* Written backward, a ring can be read from its newest record on. */
static int open_event(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof attr,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = load_relaxed(events.all[events.clock].period),
		.sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_stack_user = STACK_WORDS * sizeof(uint64_t),
		.sample_regs_user = 1ULL << (ARCH_PERF_SP - ARCH_HAS_LINK_REGISTER) | 1ULL << ARCH_PERF_SP |
	                            1ULL << ARCH_PERF_PC,
		.exclude_user = 1,
		.exclude_hv = 1,
		.exclude_callchain_user = 1,
		.write_backward = 1,
	};

	return load_relaxed(profiler.perf_forbidden) ? -EPERM : perf_open(&attr, 0, -1, -1, true);
}

static void kernel_configure(void)
{
	is_on = settings.kernel && events.clock >= 0 && !events.user_time_only;
	if (!is_on)
		return;
	state_offset = thread_reserve_state(sizeof(struct kernel_ring));
	frames_offset = thread_reserve_buffer(settings.depth * sizeof(walk_frame));
}

static void kernel_review(enum log_level level)
{
	int fd = is_on ? open_event() : -1;

	if (fd >= 0) {
		sys(close, fd);
		events.all[events.clock].flags |= SELFPROF_DUMP_EVENT_IN_KERNEL;
	} else if (settings.kernel) {
		const char *why = !is_on ? "kernel frames need a clock event that has system time"
		                  : fd == -EACCES
		                          ? KERNEL_NOT_ALLOWED
		                          : "kernel frames need perf events, which cannot be opened here";

		is_on = false;
		log_line(level, "SELFPROF_KERNEL: %s; recording without them", why);
		note(NULL, "System time has no frames: %s.", why);
	}
}

static void open_ring(struct thread *thread)
{
	struct kernel_ring *ring = ring_of(thread);
	size_t size = process.page_size + RING_SIZE;

	if (!descriptors_try_visit())
		return;
	/* It takes as much of both allowances as this many of the other events. */
	int share = (int)(size / process.page_size) * load_relaxed(mappings);
	int fd = perf_limits_allow_mapping(share) && perf_limits_allow_locking(load_relaxed(mappings), size)
	                 ? open_event()
	                 : -1;
	if (fd >= 0) {
		ring->page = sys_map(sys_address_apart(size), size, PROT_READ, MAP_SHARED, fd, 0);
		sys(close, fd);
	}
	descriptors_leave();
	ring->was_tried = true;
	add_atomic(mappings, ring->page != NULL);
	if (!ring->page)
		note(&thread->writer,
		     "The system time of some threads has no frames: there was no locked memory for their rings; see ulimit -l.");
}

static void kernel_close(struct thread *thread)
{
	if (!is_on)
		return;
	if (ring_of(thread)->page) {
		sys(munmap, ring_of(thread)->page, process.page_size + RING_SIZE);
		add_atomic(mappings, -1);
	}
	*ring_of(thread) = (struct kernel_ring){0};
}

static void kernel_update(struct thread *thread, bool recording, uint64_t now)
{
	(void)now;
	if (likely(!is_on))
		return;
	if (!recording)
		kernel_close(thread);
	else if (!ring_of(thread)->was_tried && thread == this_thread)
		open_ring(thread);
}

static uint64_t word_of(const struct kernel_ring *ring, uint64_t at)
{
	return *(const volatile uint64_t *)((const char *)ring->page + process.page_size + at % RING_SIZE);
}

static bool is_return_address(const struct walk *walk, uint64_t word)
{
	for (unsigned i = 1; i < least(walk->count, STACK_WORDS); i++)
		if (walk_frame_address(walk->frames[i]) + 1 == word)
			return true;
	return false;
}

static void describe_entry(struct kernel_entry *entry, const struct walk *walk, const struct registers *at)
{
	uintptr_t sp = at->value[ARCH_SP];
	size_t size = sizeof entry->stack;

	entry->at = at;
	entry->returns = 0;
	entry->has_link = ARCH_HAS_LINK_REGISTER && is_return_address(walk, at->value[ARCH_SP - 1]);
	if (!memory_copy(entry->stack, sp, size) &&
	    !memory_copy(entry->stack, sp, size = least(size, process.page_size - sp % process.page_size)))
		return;
	for (size_t i = 0; i < size / sizeof *entry->stack; i++)
		entry->returns |= (uint64_t)is_return_address(walk, entry->stack[i]) << i;
}

/* A record is its header, the chain's length, the chain, the registers' ABI, the registers, and the stack
 * between its size and how much of that could be read. */
static bool is_from(const struct kernel_ring *ring, uint64_t record, size_t size,
                    const struct kernel_entry *entry)
{
	const struct registers *at = entry->at;
	uint64_t length = word_of(ring, record + 8), stack = record + size - 8 - sizeof entry->stack;
	bool same = (uint32_t)word_of(ring, record) == PERF_RECORD_SAMPLE &&
	            size == 8 * (length + 5 + REGISTERS + STACK_WORDS) &&
	            word_of(ring, stack - 24) == at->value[ARCH_SP] &&
	            word_of(ring, stack - 16) - at->pc <= LONGEST_CALL_INSTRUCTION &&
	            (!entry->has_link || word_of(ring, stack - 32) == at->value[ARCH_SP - 1]);

	for (size_t i = 0; same && i < least(STACK_WORDS, word_of(ring, record + size - 8) / 8); i++)
		same = !(entry->returns >> i & 1) || word_of(ring, stack + 8 * i) == entry->stack[i];
	return same;
}

/* Those since the last look; or else the latest of the older ones. The oldest part may be being overwritten.
 */
static unsigned find_records(struct kernel_ring *ring, const struct kernel_entry *entry,
                             uint64_t found[MOST_SHARES])
{
	uint64_t head = load_acquire(ring->page->data_head), fresh = ring->seen_head - head;
	unsigned count = 0;

	ring->seen_head = head;
	for (uint64_t done = 0, size;
	     done < least(-head, RING_SIZE - 4096) && count < MOST_SHARES && !(count && done >= fresh);
	     done += size) {
		if (!(size = word_of(ring, head + done) >> 48))
			break;
		if (is_from(ring, head + done, size, entry))
			found[count++] = head + done;
	}
	return count;
}

bool kernel_frames_emit(struct thread *thread, const struct captured_stack *user, const struct registers *at,
                        const struct sample *sample)
{
	struct kernel_ring *ring = ring_of(thread);
	uint64_t records[MOST_SHARES], chain[MOST_FRAMES];
	struct sample share = *sample;
	struct kernel_entry entry;

	if (!is_on || !ring->page || !user->walk.count)
		return false;
	describe_entry(&entry, &user->walk, at);

	unsigned count = find_records(ring, &entry, records);
	for (unsigned i = 0; i < count; i++) {
		struct captured_stack whole = {user->walk, user->memo, user->labels, {0}};
		size_t all = word_of(ring, records[i] + 8),
		       length = least(least(all, MOST_FRAMES), settings.depth - user->walk.count);

		/* What does not fit is the innermost, so that each frame stays under its true caller. */
		for (size_t k = 0; k < length; k++)
			chain[k] = word_of(ring, records[i] + 16 + 8 * (all - length + k));
		whole.walk.frames = thread_state(thread, frames_offset);
		whole.walk.count = kernel_frames_of(chain, length, whole.walk.frames, length);
		memcpy(whole.walk.frames + whole.walk.count, user->walk.frames,
		       user->walk.count * sizeof(walk_frame));
		whole.walk.count += user->walk.count;
		share.weight = sample->weight / count + (i ? 0 : sample->weight % count);
		capture_emit(&thread->writer, thread, &whole, &share, sample->time);
	}
	return count != 0;
}

static void kernel_after_fork(void)
{
	mappings = 0;
}

static bool kernel_sent(const siginfo_t *info, bool shared)
{
	(void)info, (void)shared;
	return false;
}

static int kernel_collect(struct thread *thread, bool on_tick, uint64_t now, struct charge *charges)
{
	(void)thread, (void)on_tick, (void)now, (void)charges;
	return 0;
}

const struct source kernel_source = {
	.configure = kernel_configure, .review = kernel_review, .after_fork = kernel_after_fork};
const struct source_signals kernel_signals = {kernel_update, kernel_sent, kernel_collect, kernel_close};
