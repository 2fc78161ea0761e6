/* The layout of thread records, and the registry of live ones. */
#include "capture/thread.h"

#include "capture/blocks.h"
#include "common/base/process.h"

/* Mapping and faulting in a record would be a good part of what a thread costs to create. */
#define MOST_SPARES 2
#define MOST_STATE 4096

__thread struct thread *this_thread;
struct lock threads_lock;

BULKY static struct thread *slots[MOST_THREADS];
static unsigned slots_used, first_free;
static struct thread *spares[MOST_SPARES];

static size_t state_size, buffers_size;

/* After the record come the sources' state, the trail, the memo, the frames of a walk and the sources'
 * buffers. */
static size_t buffers_offset(void)
{
	return sizeof(struct thread) + MOST_STATE + sizeof(struct trail) +
	       settings.depth * (sizeof(struct memo_entry) + sizeof(walk_frame));
}

size_t thread_reserve_state(size_t size)
{
	size_t offset = sizeof(struct thread) + state_size;

	state_size += round_up(size, sizeof(uint64_t));
	if (state_size > MOST_STATE)
		__builtin_trap(); /* no setting leads here: a new source needs MOST_STATE raised */
	return offset;
}

size_t thread_reserve_buffer(size_t size)
{
	size_t offset = buffers_offset() + buffers_size;

	buffers_size += round_up(size, sizeof(uint64_t));
	return offset;
}

static size_t block_size(void)
{
	return round_up(SIGNAL_STACK_SIZE + buffers_offset() + buffers_size, process.page_size);
}

static void lay_out(struct thread *thread)
{
	memset(thread + 1, 0, state_size);
	/* An earlier thread's trail is as good as none. */
	thread->trail = (struct trail *)((char *)(thread + 1) + state_size);
	thread->memo.entries = (struct memo_entry *)(thread->trail + 1);
	thread->frames = (walk_frame *)(thread->memo.entries + settings.depth);
}

struct thread *thread_new(void)
{
	struct thread *thread = NULL;

	for (int i = 0; i < MOST_SPARES && !thread; i++)
		thread = swap_atomic(spares[i], NULL);
	if (thread) { /* it goes on in the chunk that the last owner left */
		*thread = (struct thread){.writer = thread->writer};
	} else {
		char *block = blocks_take(block_size());

		if (!block)
			return NULL;
		thread = (struct thread *)(block + SIGNAL_STACK_SIZE);
	}
	lay_out(thread);
	thread->host_stack.ss_flags = SS_DISABLE;
	return thread;
}

void thread_free(struct thread *thread)
{
	for (int i = 0; i < MOST_SPARES; i++) {
		struct thread *none = NULL;

		if (__atomic_compare_exchange_n(&spares[i], &none, thread, false, __ATOMIC_RELEASE,
		                                __ATOMIC_RELAXED))
			return;
	}
	writer_release(&thread->writer);
	blocks_give_back(thread_signal_stack(thread), block_size());
}

bool thread_register(struct thread *thread)
{
	while (first_free < slots_used && slots[first_free])
		first_free++;
	if (first_free == MOST_THREADS)
		return false;
	thread->slot = first_free;
	slots[first_free] = thread;
	store_release(slots_used, most(slots_used, first_free + 1));
	return true;
}

void thread_unregister(struct thread *thread)
{
	slots[thread->slot] = NULL;
	first_free = least(first_free, thread->slot);
}

unsigned threads_slot_count(void)
{
	return load_acquire(slots_used);
}

struct thread *threads_at(unsigned slot)
{
	return slots[slot];
}

void threads_unlock_memory(void)
{
	blocks_unlock_slabs(block_size());
	lock_take(&threads_lock);
	for (unsigned slot = 0; slot < slots_used; slot++)
		if (slots[slot])
			sys(munlock, thread_signal_stack(slots[slot]) - process.page_size,
			    process.page_size + block_size());
	lock_release(&threads_lock);
}

void threads_after_fork(struct thread *survivor)
{
	for (unsigned slot = 0; slot < slots_used; slot++) {
		if (slots[slot] && slots[slot] != survivor)
			blocks_give_back(thread_signal_stack(slots[slot]), block_size());
		slots[slot] = NULL;
	}
	for (int i = 0; i < MOST_SPARES; i++)
		if (spares[i])
			spares[i]->writer = (struct writer){0};
	slots_used = first_free = 0;
	threads_lock = (struct lock){0};
	if (!survivor)
		return;

	/* Its events, timer and chunk stayed with the parent. */
	struct thread parents = *survivor;
	*survivor = (struct thread){.stack = parents.stack,
	                            .labels = parents.labels,
	                            .signal = parents.signal,
	                            .handle = parents.handle,
	                            .host_stack = parents.host_stack};
	memcpy(survivor->name, parents.name, sizeof survivor->name);
	lay_out(survivor);
}
