/* Reads the host's memory without ever faulting: SIGSEGV is the host's. */
#ifndef SELFPROF_UNWIND_MEMORY_H
#define SELFPROF_UNWIND_MEMORY_H

#include <sys/uio.h>

#include "common/base/arch.h"
#include "common/base/util.h"
#include "common/unwind/space.h"

/* The stack that a thread was started on; all zero when it is not known. */
struct stack_range {
	uintptr_t low, high;
};

struct memory {
	const struct address_space *space;
	struct stack_range stack;
	uintptr_t plain_start, plain_size; /* words that start here are plain loads */
	uintptr_t copy_start;              /* of the copy that serves any other read; 1 when it is empty */
	uint8_t copy[1024];
};

/* Where a seccomp filter could punish process_vm_readv, memory_copy probes and then reads instead. */
extern bool memory_by_probing;

/* The command sets this to a thread of another process, which is then the one that is copied from. */
extern pid_t memory_owner;

/* Copies from any address in this process, at the price of a system call. */
bool memory_copy(void *to, uintptr_t from, size_t size);

/* The same, but fails rather than probe, and so is safe against another thread that unmaps the page. */
bool memory_copy_by_kernel(void *to, uintptr_t from, size_t size);

/* Likewise, several pieces in one call. Returns the bytes before the first fault; negative if there are none.
 */
long memory_copy_pieces(const struct iovec *to, const struct iovec *from, size_t count);

/* This process as a space that can only be read, with no modules or caches. */
extern const struct address_space own_memory;
bool own_memory_copy(const struct address_space *space, void *to, uintptr_t from, size_t size);

bool memory_word_elsewhere(struct memory *memory, uintptr_t address, uintptr_t *word);

/* Only the part of the thread's own stack above the stack pointer is certain to be there. */
static inline void memory_set_stack_pointer(struct memory *memory, uintptr_t sp)
{
	bool inside = sp >= memory->stack.low + ARCH_RED_ZONE && sp + sizeof sp <= memory->stack.high;

	memory->plain_start = sp - ARCH_RED_ZONE;
	memory->plain_size = inside ? memory->stack.high - sizeof sp + 1 - memory->plain_start : 0;
}

/* In a space other than this process's, the stack range must be all zero. */
static inline void memory_start(struct memory *memory, const struct address_space *space,
                                struct stack_range stack, uintptr_t sp)
{
	memory->space = space;
	memory->stack = stack;
	memory->copy_start = 1;
	memory_set_stack_pointer(memory, sp);
}

static inline bool memory_is_plain(const struct memory *memory, uintptr_t address)
{
	return address - memory->plain_start < memory->plain_size;
}

typedef uintptr_t __attribute__((may_alias, aligned(1))) memory_any_word;

__attribute__((no_sanitize_address)) static inline bool memory_word(struct memory *memory, uintptr_t address,
                                                                    uintptr_t *word)
{
	if (unlikely(!memory_is_plain(memory, address)))
		return memory_word_elsewhere(memory, address, word);
	*word = *(const memory_any_word *)address;
	return true;
}

#endif
