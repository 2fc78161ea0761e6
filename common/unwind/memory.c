/* Reads memory that may not be there. */
#include "common/unwind/memory.h"

#include <errno.h>

#include "common/base/process.h"

#define SMALLEST_PAGE 4096

bool memory_by_probing;
pid_t memory_owner;

/* The kernel reads the new action before it refuses the signal. So does qemu-user, which has no
 * process_vm_readv, and which refuses a bad rt_sigprocmask unread. */
static bool readable(uintptr_t address)
{
	address &= ~(uintptr_t)(SMALLEST_PAGE - 1);
	return address && sys(rt_sigaction, SIGKILL, address, NULL, 8) == -EINVAL;
}

__attribute__((no_sanitize_address)) static bool probe_and_copy(uint8_t *to, uintptr_t from, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if ((i == 0 || (from + i) % SMALLEST_PAGE == 0) && !readable(from + i))
			return false;
		to[i] = *(const volatile uint8_t *)(from + i);
	}
	return true;
}

long memory_copy_pieces(const struct iovec *to, const struct iovec *from, size_t count)
{
	if (load_relaxed(memory_by_probing))
		return -1;
	/* The thread's id, because the process's stops working when its first thread ends. */
	long result =
		sys(process_vm_readv, memory_owner ? memory_owner : sys_gettid(), to, count, from, count, 0);
	if (result < 0 && !memory_owner && result != -EFAULT && result != -ENOMEM)
		store_relaxed(memory_by_probing, true);
	return result;
}

bool memory_copy_by_kernel(void *to, uintptr_t from, size_t size)
{
	struct iovec local = {to, size}, remote = {(void *)from, size};

	return memory_copy_pieces(&local, &remote, 1) == (long)size;
}

bool memory_copy(void *to, uintptr_t from, size_t size)
{
	if (from < SMALLEST_PAGE || from + size < from)
		return false;
	return memory_copy_by_kernel(to, from, size) ||
	       (load_relaxed(memory_by_probing) && probe_and_copy(to, from, size));
}

bool own_memory_copy(const struct address_space *space, void *to, uintptr_t from, size_t size)
{
	(void)space;
	return memory_copy(to, from, size);
}

const struct address_space own_memory = {.copy = own_memory_copy};

bool memory_word_elsewhere(struct memory *memory, uintptr_t address, uintptr_t *word)
{
	uintptr_t start = address & ~(sizeof memory->copy - 1);

	if (address - start > sizeof memory->copy - sizeof *word)
		return memory->space->copy(memory->space, word, address, sizeof *word);
	if (start != memory->copy_start) {
		memory->copy_start = 1;
		if (!memory->space->copy(memory->space, memory->copy, start, sizeof memory->copy))
			return memory->space->copy(memory->space, word, address, sizeof *word);
		memory->copy_start = start;
	}
	memcpy(word, memory->copy + (address - start), sizeof *word);
	return true;
}
