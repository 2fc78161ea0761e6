/* Reads who holds a lock from the words around its futex. Safe in a signal handler, and never faults. */
#ifndef SELFPROF_SOURCES_LOCK_WORDS_H
#define SELFPROF_SOURCES_LOCK_WORDS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum lock_layout {
	LAYOUT_UNKNOWN,
	LAYOUT_MUTEX,
	LAYOUT_TID_WORD, /* a robust or priority-inheriting mutex, whose futex is its owner's tid */
	LAYOUT_RWLOCK,
	LAYOUT_STDIO,
	LAYOUT_GIL,
};

struct lock_site {
	uintptr_t address; /* where the lock begins; with LAYOUT_UNKNOWN, its futex; 0 for none */
	enum lock_layout layout;
};

/* With neither a tid nor a handle, the lock is between two holders, or `ownerless`. */
struct lock_owner {
	pid_t tid;
	uintptr_t handle; /* a pthread_t */
	bool ownerless;   /* held by readers, or the words no longer fit */
	bool shared;      /* the holder may be in another process */
};

/* What a thread that is blocked in futex(address, operation, value) waits for. */
struct lock_site lock_words_identify(uintptr_t address, unsigned operation, uint32_t value);

/* 0 for LAYOUT_UNKNOWN. */
size_t lock_words_size(enum lock_layout layout);

struct lock_owner lock_words_owner(struct lock_site site);

/* False where the kernel will not copy memory for us. A probe is no substitute: a lock can be unmapped. */
bool lock_words_can_be_read(void);

#endif
