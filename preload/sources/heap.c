/* The event `heap-allocated`: a sample of the allocator's blocks, and the end of each of those.
 *
 * A block is recorded after the allocator gives it and its end before the allocator has it back, so the
 * times of those at one address are in order. Sampling goes on while
 * recording is paused, and the dump is told later of the blocks that are still there. A forked child starts
 * with none: what it inherits is counted once, in the process that allocated it. */
#include "sources/heap.h"

#include <pthread.h>

#include "capture/preamble.h"
#include "capture/usage.h"
#include "common/base/dynamic.h"
#include "sources/heap_chance.h"
#include "sources/heap_direct.h"
#include "sources/heap_origins.h"
#include "sources/heap_resident.h"
#include "sources/source.h"

/* While the profiler is off, a thread looks again after this many bytes. */
#define IDLE_BYTES (1 << 20)
#define RESIDENT_EVERY (25 * MILLISECOND)
#define SPINS 200
#define ANY_MOMENT (UINT64_MAX - 1)

__thread struct heap_countdown heap_countdown;
static __thread bool holds_lock;

static int event_index;
static struct heap_state {
	struct lock lock;
	struct writer writer;
	uint64_t last_ns, resident_due_ns;
	uint32_t stated_generation; /* the last dump that was told of the blocks before it */
	bool has_unstated, has_recorded;
	struct lock stand_in_lock; /* for its stack and the buffers of a walk; taken first */
} heap;
/* The record for a thread that has none, and for blocks that are stated later. It has the first thread's id.
 */
static struct thread *stand_in;

struct heap_call {
	uintptr_t address;
	uint64_t size, weight; /* of an allocation */
	uint64_t born_by;      /* of a release */
	struct registers registers;
};

static bool rotates(void)
{
	return settings.rotate || settings.keep.bytes || settings.keep.nanoseconds;
}

/* Returns the time. The lock is held for less time than a sleep takes. */
static uint64_t take_lock(void)
{
	for (int i = 0; i < SPINS && load_relaxed(heap.lock.state); i++)
		arch_relax();
	lock_take(&heap.lock);
	holds_lock = true;
	store_relaxed(heap.last_ns, most(clock_now(), heap.last_ns + 1));
	return heap.last_ns;
}

static void state_blocks(bool all)
{
	struct tracked_block block;
	struct block_details *details;
	struct labels labels;

	for (size_t slot = 0; (details = heap_table_next(&slot, &block));) {
		if (!all && !details->is_unstated)
			continue;

		struct captured_stack stack = heap_origin_stack(details->origin, &labels);
		stack.memo = details->origin ? &stand_in->memo : NULL;
		capture_emit(&heap.writer, stand_in, &stack,
		             &(struct sample){SELFPROF_RECORD_SAMPLE, block.born_ns, details->weight,
		                              event_index, .bits = SELFPROF_SAMPLE_CARRIED,
		                              .other_tid = details->tid, .object = block.address,
		                              .object_size = details->size},
		             0);
		heap_origin_note_ids(details->origin, stack.ids);
		details->is_unstated = false;
	}
	heap.has_unstated = false;
}

static void record_resident(uint64_t now)
{
	struct resident_size size;

	store_relaxed(heap.resident_due_ns, now + RESIDENT_EVERY);
	if (resident_read(&size)) {
		size.profilers = heap_mapped_size();
		capture_resident(&heap.writer, now, &size);
	}
}

/* Tells the dump whatever it has yet to hear, first. */
static void release_lock(uint64_t now, bool recording)
{
	uint32_t generation = load_acquire(dump.generation);

	heap.has_recorded |= recording;
	if (unlikely(generation != heap.stated_generation)) {
		heap.stated_generation = generation;
		heap.resident_due_ns = 0;
		state_blocks(true);
		dump_end_restating(generation);
	} else if (unlikely(heap.has_unstated) && recording) {
		state_blocks(false);
	}
	if (unlikely(now >= heap.resident_due_ns) && recording)
		record_resident(now);
	holds_lock = false;
	lock_release(&heap.lock);
}

static void keep_up(uint64_t now, bool rotated)
{
	if (holds_lock ||
	    !(rotated || load_relaxed(heap.has_unstated) || now >= load_relaxed(heap.resident_due_ns)))
		return;
	now = take_lock();
	release_lock(now, usage_is_recording(now));
}

static bool track(const struct heap_call *call, const struct captured_stack *stack, pid_t tid, uint64_t now,
                  bool recording)
{
	const struct tracked_block block = {call->address, now};

	if (recording && !rotates())
		return heap_filter.passes_all || heap_table_add(block, NULL);

	const struct block_details details = {call->size, call->weight, heap_origin_keep(stack), tid,
	                                      !recording};
	bool added = heap_table_add(block, &details);
	heap.has_unstated |= !recording;
	if (!details.origin || (!added && !recording))
		note(NULL,
		     "The profiler's tables were full, so some older blocks of the heap, or their stacks, are missing.");
	return added;
}

static void record_allocation(void *argument)
{
	const struct heap_call *call = argument;
	struct thread *thread = this_thread ? this_thread : stand_in;
	pid_t tid = this_thread ? thread->tid : sys_gettid();
	struct captured_stack stack;

	capture_stack(&stack, thread, thread, &call->registers);
	heap_drop_own_frames(&stack.walk);

	uint64_t now = take_lock();
	bool recording = usage_is_recording(now), followed = track(call, &stack, tid, now, recording);
	if (recording)
		capture_emit(&heap.writer, thread, &stack,
		             &(struct sample){SELFPROF_RECORD_SAMPLE, now, call->weight, event_index,
		                              .bits = followed ? 0 : SELFPROF_SAMPLE_UNFOLLOWED,
		                              .other_tid = this_thread ? 0 : tid, .object = call->address,
		                              .object_size = call->size},
		             now);
	release_lock(now, recording);
	if (heap_filter.passes_all && this_thread && recording)
		heap_direct_refill(thread);
}

static void record_release(void *argument)
{
	const struct heap_call *call = argument;
	uint64_t now = take_lock();
	bool recording = usage_is_recording(now);
	const struct sample release = {
		.time = least(now, call->born_by + 1), .event = event_index, .object = call->address};
	enum heap_removal removal = heap_table_remove(call->address, call->born_by);

	/* A paused flight recorder keeps what it has, however old. */
	if (removal == REMOVED_STATED ||
	    (removal == REMOVED_NONE && heap_filter.passes_all && heap.has_recorded))
		capture_release(&heap.writer, &release, recording ? now : 0);
	release_lock(now, recording);
	if (heap_filter.passes_all && this_thread && recording)
		heap_direct_refill(this_thread);
}

/* With signals blocked, and on a stack that has room. */
static void call_safely(void (*function)(void *), struct heap_call *call)
{
	if (!stand_in || !process_is_ours())
		return;

	signal_mask before = signals_block_all();
	if (likely(this_thread)) {
		thread_call_with_room(function, call);
	} else {
		lock_take(&heap.stand_in_lock);
		stand_in->handle = pthread_self();
		stand_in->labels = &this_threads_labels;
		stand_in->python = (struct python_hint){0};
		arch_call_on_stack(stand_in, function, call);
		lock_release(&heap.stand_in_lock);
	}
	signals_restore(before);
}

static uint64_t next_random(void)
{
	return mix(heap_countdown.random += 0x9e3779b97f4a7c15);
}

/* Draws the next interval, and says whether this block is a sample. */
static bool is_chosen(size_t size)
{
	struct heap_countdown *countdown = &heap_countdown;

	if (!countdown->is_drawn) {
		countdown->is_drawn = true;
		countdown->random = mix(clock_now() ^ mix((uintptr_t)countdown + process.pid));
		countdown->remaining = chance_interval(settings.heap_period, next_random());
		if (heap_passes(size))
			return false;
	}
	countdown->remaining = chance_interval(settings.heap_period, next_random());
	return true;
}

void heap_consider(void *block, size_t size)
{
	struct heap_call call;

	heap_countdown.visits++;
	if (unlikely(!profiler_is_on())) {
		heap_countdown.is_drawn = false;
		heap_countdown.remaining = load_relaxed(profiler.state) <= PROFILER_STARTING ? 0 : IDLE_BYTES;
		return;
	}
	heap_countdown.remaining = 0;
	if ((settings.heap_period > 1 && !is_chosen(size)) || !block)
		return;
	call.address = (uintptr_t)block;
	call.size = size;
	call.weight =
		settings.heap_period > 1 ? chance_weight(settings.heap_period, size, next_random()) : size;
	call.registers.pc = arch_own_registers(call.registers.value);
	call.registers.known = ARCH_CALLEE_SAVED | 1u << ARCH_SP;
	call.registers.interrupted = false;
	if (!heap_filter.passes_all ||
	    !heap_direct_allocation(&(struct sample){SELFPROF_RECORD_SAMPLE, 0, size, event_index,
	                                             .object = call.address, .object_size = size},
	                            &call.registers))
		call_safely(record_allocation, &call);
}

uint64_t heap_moment(void)
{
	return profiler_is_on() ? most(clock_now(), load_relaxed(heap.last_ns)) : 0;
}

void heap_release_as_of(void *block, uint64_t moment)
{
	struct heap_call call;

	if (!block || !moment || !profiler_is_on())
		return;
	call.address = (uintptr_t)block;
	call.born_by = moment;
	if (!heap_filter.passes_all || load_relaxed(*heap_far_count(call.address)) ||
	    !heap_direct_release(&(struct sample){.time = moment == ANY_MOMENT ? 0 : moment + 1,
	                                          .event = event_index,
	                                          .object = call.address}))
		call_safely(record_release, &call);
}

void heap_release(void *block)
{
	heap_release_as_of(block, ANY_MOMENT);
}

static void heap_configure(void)
{
	event_index =
		events_add("heap-allocated", SELFPROF_UNIT_BYTES, SELFPROF_SOURCE_HEAP, settings.heap_period);
	events.restaters++;
	if (settings.heap_period == 1 && !rotates())
		heap_direct_configure();
}

/* The loader takes the first definition of malloc, and the program itself comes before any library. */
static void heap_review(enum log_level level)
{
	for (const struct link_map *map = _r_debug.r_map; map && map != dynamic_self(); map = map->l_next) {
		struct dynamic object = dynamic_open(map->l_addr, map->l_ld);
		char why[256];

		if (!dynamic_find(&object, "malloc"))
			continue;
		if (map == _r_debug.r_map)
			text_format(why, sizeof why,
			            "%s has a malloc of its own built in; link it with a shared one",
			            preamble.program);
		else
			text_format(why, sizeof why,
			            "%s is loaded first; put libselfprof-heap.so before it in LD_PRELOAD",
			            text_base_name(map->l_name));
		log_line(level, "the heap may not be seen: %s", why);
		note(NULL, "The heap may not be seen: %s.", why);
		return;
	}
}

static void heap_begin(struct writer *writer)
{
	if (!stand_in && !(stand_in = thread_new())) {
		note(writer, "The heap was not sampled: there was no memory or address space for that.");
		return;
	}
	stand_in->id = 1;
	stand_in->tid = this_thread ? this_thread->tid : process.pid;
	stand_in->start_ns = dump.header->image_start_ns;
	heap.stated_generation = dump.generation;
	if (settings.heap_period == 1 && !rotates()) {
		heap_filter_pass_all();
		heap_direct_begin();
	}
	capture_follower = keep_up;
	keep_up(clock_now(), false);
}

static void heap_flush(struct writer *writer, uint64_t now, bool ends)
{
	(void)writer;
	if (!stand_in)
		return;
	now = take_lock();
	heap.resident_due_ns = 0;
	release_lock(now, usage_is_recording(now) || (ends && heap.has_recorded));
}

static void heap_thread_end(struct thread *thread, uint64_t cpu_ns)
{
	(void)cpu_ns;
	heap_direct_thread_end(thread);
}

static void heap_after_fork(void)
{
	heap = (struct heap_state){0};
	heap_countdown = (struct heap_countdown){0};
	heap_table_after_fork();
	heap_origins_after_fork();
}

const struct source heap_source = {
	.configure = heap_configure,
	.review = heap_review,
	.begin = heap_begin,
	.flush = heap_flush,
	.after_fork = heap_after_fork,
	.thread_end = heap_thread_end,
};
