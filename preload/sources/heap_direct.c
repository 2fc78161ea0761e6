/* Blocking signals would cost more than all the rest. So this takes no lock, has a writer and buffers apart
 * from the handler's, and gives up where a stack or a chunk would have to be made. */
#include "sources/heap_direct.h"

#include "capture/interpreter.h"
#include "capture/usage.h"
#include "common/unwind/loaded.h"

#define MOST_FRAMES 256
#define RECORD_ROOM 256
#define STACK_ROOM (16 << 10)
/* The library's frames are all among the first few. */
#define OWN_DEPTH 8
#define WIPE_ON_FORK 18 /* MADV_WIPEONFORK, of Linux 4.14 */

struct direct_state {
	struct writer writer;
	struct stack_memo memo;
	uint64_t last_ns;
	bool is_busy; /* a signal handler that allocates finds it so */
};

struct direct_buffers {
	walk_frame frames[MOST_FRAMES];
	struct memo_entry memo[MOST_FRAMES];
	struct trail trail;
};

static size_t state_offset, buffers_offset;
/* A child of any kind of fork finds false here, with no system call. */
static bool *is_ours;

void heap_direct_configure(void)
{
	state_offset = thread_reserve_state(sizeof(struct direct_state));
	buffers_offset = thread_reserve_buffer(sizeof(struct direct_buffers));
	is_ours = sys_map_zeros(process.page_size);
	if (is_ours && sys(madvise, is_ours, process.page_size, WIPE_ON_FORK) < 0)
		is_ours = NULL;
}

void heap_direct_begin(void)
{
	if (is_ours)
		*is_ours = loaded_lookup_is_cheap(); /* the other way to check a module takes a lock */
}

void heap_direct_refill(struct thread *thread)
{
	struct direct_state *state = thread_state(thread, state_offset);

	if (!is_ours || state->is_busy || thread->ended)
		return;
	writer_follow(&state->writer);
	writer_reserve(&state->writer, RECORD_ROOM);
}

void heap_direct_thread_end(struct thread *thread)
{
	if (is_ours)
		writer_release(&((struct direct_state *)thread_state(thread, state_offset))->writer);
}

static struct direct_state *enter(void)
{
	struct direct_state *state =
		this_thread && is_ours && *is_ours ? thread_state(this_thread, state_offset) : NULL;

	if (!state || state->is_busy)
		return NULL;
	state->is_busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (likely(state->writer.capacity - state->writer.used >= RECORD_ROOM))
		return state;
	state->is_busy = false;
	return NULL;
}

static bool leave(struct direct_state *state, bool result)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	state->is_busy = false;
	return result;
}

static uint64_t next_time(struct direct_state *state)
{
	return state->last_ns = most(clock_now(), state->last_ns + 1);
}

void heap_drop_own_frames(struct walk *walk)
{
	unsigned own = walk->count ? walk_frame_module(walk->frames[0]) : 0, kept = 0;
	unsigned looked = least(walk->count, OWN_DEPTH);

	for (unsigned i = looked; i--;)
		if (walk_frame_module(walk->frames[i]) != own)
			walk->frames[looked - ++kept] = walk->frames[i];
	walk->frames += looked - kept;
	walk->count -= looked - kept;
}

bool heap_direct_allocation(struct sample *sample, const struct registers *registers)
{
	struct thread *thread = this_thread;
	struct direct_state *state = enter();

	if (!state)
		return false;
	if (interpreter_found() || thread->labels->size ||
	    registers->value[ARCH_SP] < thread->stack.low + STACK_ROOM)
		return leave(state, false);

	struct direct_buffers *buffers = thread_state(thread, buffers_offset);
	struct captured_stack stack = {.walk = {.stack = thread->stack,
	                                        .frames = buffers->frames,
	                                        .capacity = least(settings.depth, MOST_FRAMES),
	                                        .trail = &buffers->trail},
	                               .ids.generation = state->writer.generation};
	if (!walk_known_stack(&stack.walk, registers))
		return leave(state, false);
	heap_drop_own_frames(&stack.walk);
	state->memo.entries = buffers->memo;
	sample->time = next_time(state);
	return leave(state,
	             usage_is_recording(sample->time) &&
	                     stacks_find(&state->writer, &state->memo, &stack.walk, &stack.ids.frame) &&
	                     capture_emit(&state->writer, thread, &stack, sample, 0));
}

bool heap_direct_release(struct sample *sample)
{
	struct direct_state *state = enter();

	if (!state)
		return false;
	sample->time = sample->time ? sample->time : next_time(state);
	state->last_ns = most(state->last_ns, sample->time);
	capture_release(&state->writer, sample, 0);
	return leave(state, true);
}
