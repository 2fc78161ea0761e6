/* The layouts are glibc's since 2.25, and the same on both CPUs. Static initializers put the first three into
 * programs' own data, so they cannot change. */
#include "sources/lock_words.h"

#include <linux/futex.h>

#include "capture/interpreter.h"
#include "common/python/gil.h"
#include "common/unwind/memory.h"

#define LOCK_PI2 13 /* of Linux 5.14 */
#define HIGHEST_TID (1 << 22)
#define CONTENDED 2

enum mutex_kind_bits {
	MUTEX_TYPE = 3,
	MUTEX_RECURSIVE = 1,
	MUTEX_ROBUST = 16,
	MUTEX_INHERITS = 32,
	MUTEX_PROTECTS = 64,
	MUTEX_SHARED = 128,
	MUTEX_ELISION = 256 | 512,
	MUTEX_BELOW_CEILING = (1 << 19) - 1, /* of the futex, whose top has a priority */
};

struct mutex_words {
	uint32_t futex, count, owner, users, kind, spins;
	uint64_t robust_list[2];
};

enum rwlock_bits { RWLOCK_SET = 1, RWLOCK_WAITED_ON = 2, RWLOCK_WRITE_PHASE = 1, RWLOCK_HIGHEST_FLAG = 2 };

struct rwlock_words {
	uint32_t readers, writers, phase_futex, writers_futex, padding[2], writer, shared;
	uint64_t unused[2];
	uint32_t flags;
};

struct stdio_words {
	uint32_t futex, count;
	uint64_t owner;
};

bool lock_words_can_be_read(void)
{
	return !load_relaxed(memory_by_probing);
}

size_t lock_words_size(enum lock_layout layout)
{
	static const uint8_t sizes[] = {[LAYOUT_MUTEX] = sizeof(struct mutex_words),
	                                [LAYOUT_TID_WORD] = sizeof(uint32_t),
	                                [LAYOUT_RWLOCK] = sizeof(struct rwlock_words),
	                                [LAYOUT_STDIO] = sizeof(struct stdio_words),
	                                [LAYOUT_GIL] = sizeof(struct gil_words)};

	return sizes[layout];
}

static bool read_mutex(uintptr_t address, struct lock_owner *owner)
{
	const uint32_t known = MUTEX_TYPE | MUTEX_PROTECTS | MUTEX_SHARED | MUTEX_ELISION;
	struct mutex_words words;

	if (address % 8 || !memory_copy_by_kernel(&words, address, sizeof words))
		return false;
	uint32_t state = words.kind & MUTEX_PROTECTS ? words.futex & MUTEX_BELOW_CEILING : words.futex;
	if (state > CONTENDED || words.kind & ~known || words.owner > HIGHEST_TID ||
	    words.users > HIGHEST_TID || words.robust_list[0] || words.robust_list[1] ||
	    (words.count && (words.kind & MUTEX_TYPE) != MUTEX_RECURSIVE && !(words.kind & MUTEX_PROTECTS)))
		return false;
	*owner = (struct lock_owner){state && words.users ? (pid_t)words.owner : 0,
	                             .shared = words.kind & MUTEX_SHARED};
	return true;
}

static bool read_tid_word(uintptr_t address, struct lock_owner *owner)
{
	uint32_t word;

	if (!memory_copy_by_kernel(&word, address, sizeof word) || (word & FUTEX_TID_MASK) > HIGHEST_TID)
		return false;
	*owner = (struct lock_owner){(pid_t)(word & FUTEX_TID_MASK), .shared = true};
	return true;
}

/* The kernel takes any word for a tid only in the calls that inherit priority. */
static bool is_robust_mutex(uintptr_t address)
{
	struct mutex_words words;

	return memory_copy_by_kernel(&words, address, sizeof words) &&
	       (words.kind & ~(MUTEX_TYPE | MUTEX_SHARED | MUTEX_ELISION)) == MUTEX_ROBUST;
}

static bool read_rwlock(uintptr_t address, struct lock_owner *owner)
{
	struct rwlock_words words;

	if (!memory_copy_by_kernel(&words, address, sizeof words))
		return false;
	uint32_t futexes = words.phase_futex | words.writers_futex;
	if (futexes > (RWLOCK_SET | RWLOCK_WAITED_ON) || words.padding[0] || words.padding[1] ||
	    words.unused[0] || words.unused[1] || words.writer > HIGHEST_TID || words.shared > 1 ||
	    words.flags > RWLOCK_HIGHEST_FLAG)
		return false;
	bool writing = words.readers & RWLOCK_WRITE_PHASE;
	*owner = (struct lock_owner){writing ? (pid_t)words.writer : 0, .ownerless = !writing,
	                             .shared = words.shared};
	return true;
}

static bool read_stdio(uintptr_t address, struct lock_owner *owner)
{
	struct stdio_words words;

	if (address % 8 || !memory_copy_by_kernel(&words, address, sizeof words) || words.futex > CONTENDED ||
	    words.count > UINT16_MAX || words.owner % 16)
		return false;
	*owner = (struct lock_owner){.handle = words.futex ? words.owner : 0};
	return true;
}

struct lock_owner lock_words_owner(struct lock_site site)
{
	struct lock_owner owner;

	if (site.layout == LAYOUT_GIL)
		return (struct lock_owner){.handle = gil_holder(interpreter_found(), site.address)};

	bool fits = site.layout == LAYOUT_MUTEX      ? read_mutex(site.address, &owner)
	            : site.layout == LAYOUT_TID_WORD ? read_tid_word(site.address, &owner)
	            : site.layout == LAYOUT_RWLOCK
	                    ? read_rwlock(site.address, &owner)
	                    : site.layout == LAYOUT_STDIO && read_stdio(site.address, &owner);

	return fits ? owner : (struct lock_owner){.ownerless = true};
}

/* A reader waits for the phase to change, and a writer for that or for another writer. Its own mark tells a
 * writer that waits for readers from a timed wait for a mutex. */
static bool is_rwlock(uintptr_t futex, uintptr_t start, uint32_t value)
{
	struct lock_owner owner;
	uint32_t writers_futex;

	if (value == (RWLOCK_SET | RWLOCK_WAITED_ON))
		return read_rwlock(start, &owner);
	return value == RWLOCK_WAITED_ON && futex % 8 == 0 &&
	       memory_copy_by_kernel(&writers_futex, futex + sizeof value, sizeof writers_futex) &&
	       writers_futex && read_rwlock(start, &owner);
}

struct lock_site lock_words_identify(uintptr_t address, unsigned operation, uint32_t value)
{
	uintptr_t rwlock = (address & ~(uintptr_t)7) - offsetof(struct rwlock_words, phase_futex);
	uintptr_t gil = interpreter_found() && lock_words_can_be_read()
	                        ? gil_around(interpreter_found(), address)
	                        : 0;
	struct lock_owner owner;

	if (gil)
		return (struct lock_site){gil, LAYOUT_GIL};
	operation &= FUTEX_CMD_MASK;
	if (operation == FUTEX_LOCK_PI || operation == LOCK_PI2)
		return (struct lock_site){address, LAYOUT_TID_WORD};
	if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
		return (struct lock_site){address, LAYOUT_UNKNOWN};
	if (value & FUTEX_WAITERS && is_robust_mutex(address))
		return (struct lock_site){address, LAYOUT_TID_WORD};
	if (is_rwlock(address, rwlock, value))
		return (struct lock_site){rwlock, LAYOUT_RWLOCK};
	if ((value & MUTEX_BELOW_CEILING) != CONTENDED)
		return (struct lock_site){address, LAYOUT_UNKNOWN};
	if (read_mutex(address, &owner))
		return (struct lock_site){address, LAYOUT_MUTEX};
	return (struct lock_site){address, operation == FUTEX_WAIT && read_stdio(address, &owner)
	                                           ? LAYOUT_STDIO
	                                           : LAYOUT_UNKNOWN};
}
