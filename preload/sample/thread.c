/* The memory of thread records, and the registry of live ones. */
#include "sample/thread.h"

#include "base/process.h"

/* Mapping and faulting in a record would be a good part of what a thread costs to create. */
#define MOST_SPARES 2

__thread struct thread *this_thread;
struct lock threads_lock;

BULKY static struct thread *slots[MOST_THREADS];
static unsigned slots_used, first_free;
static struct thread *spares[MOST_SPARES];

/* A guard page, the signal stack, the record, the trail, the memo, and the frames of a walk. */
static size_t block_size(void)
{
	size_t buffers = config.settings.depth * (sizeof(struct memo_entry) + sizeof(walk_frame));

	return round_up(process.page_size + SIGNAL_STACK_SIZE + sizeof(struct thread) + sizeof(struct trail) +
	                        buffers,
	                process.page_size);
}

static char *block_of(struct thread *thread)
{
	return thread_signal_stack(thread) - process.page_size;
}

static struct thread *map_block(void)
{
	char *block = sys_map_zeros(block_size());

	if (!block)
		return NULL;
	sys(mprotect, block, process.page_size, PROT_NONE);
	return (struct thread *)(block + process.page_size + SIGNAL_STACK_SIZE);
}

struct thread *thread_new(void)
{
	struct thread *thread = NULL;

	for (int i = 0; i < MOST_SPARES && !thread; i++)
		thread = swap_atomic(spares[i], NULL);
	if (thread) /* it goes on in the chunk that the last owner left */
		*thread = (struct thread){.writer = thread->writer};
	else if (!(thread = map_block()))
		return NULL;
	thread->trail = (struct trail *)(thread + 1); /* an earlier thread's is as good as none */
	thread->memo.entries = (struct memo_entry *)(thread->trail + 1);
	thread->frames = (walk_frame *)(thread->memo.entries + config.settings.depth);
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
	sys(munmap, block_of(thread), block_size());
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
	lock_take(&threads_lock);
	for (unsigned slot = 0; slot < slots_used; slot++)
		if (slots[slot])
			sys(munlock, block_of(slots[slot]), block_size());
	lock_release(&threads_lock);
}

void threads_after_fork(struct thread *survivor)
{
	for (unsigned slot = 0; slot < slots_used; slot++) {
		if (slots[slot] && slots[slot] != survivor)
			sys(munmap, block_of(slots[slot]), block_size());
		slots[slot] = NULL;
	}
	for (int i = 0; i < MOST_SPARES; i++)
		if (spares[i])
			spares[i]->writer = (struct writer){0};
	slots_used = first_free = 0;
	threads_lock = (struct lock){0};
}
