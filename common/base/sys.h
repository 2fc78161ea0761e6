/* System calls made directly. They leave errno alone, are no cancellation points, and cannot reach
 * an override, whether ours, the host's or a sanitizer's. Failure is a negative errno. */
#ifndef SELFPROF_BASE_SYS_H
#define SELFPROF_BASE_SYS_H

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include "common/base/arch.h"
#include "common/base/util.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif

#define SYS_PAD(number, a, b, c, d, e, f, ...) \
	arch_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYS_CALL(...) SYS_PAD(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
/* sys(close, fd) */
#define sys(name, ...) SYS_CALL(SYS_##name, ##__VA_ARGS__)

static inline bool sys_failed(long result)
{
	return (unsigned long)result > -4096UL;
}

static inline int sys_open(const char *path, int flags, int mode)
{
	return (int)sys(openat, AT_FDCWD, path, flags | O_CLOEXEC, mode);
}

/* The host has asked that all new mappings be locked. Ours would count against its limit. */
extern bool sys_maps_are_locked;

/* NULL on failure. */
static inline void *sys_map(void *at, size_t size, int protection, int flags, int fd, uint64_t offset)
{
	long result = sys(mmap, at, size, protection, flags, fd, offset);

	if (sys_failed(result))
		return NULL;
	if (load_relaxed(sys_maps_are_locked) && sys(munlock, result, size) == 0)
		sys(madvise, result, size, MADV_DONTNEED); /* the lock made it resident */
	return (void *)result;
}

/* An address to suggest for a mapping that is made in the handler. Left to itself the kernel would fill a
 * hole that the host has just made, and may be about to map again. */
void *sys_address_apart(size_t size);

static inline void *sys_map_zeros_near(void *at, size_t size)
{
	return sys_map(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static inline void *sys_map_zeros(size_t size)
{
	return sys_map_zeros_near(NULL, size);
}

static inline void *sys_map_zeros_apart(size_t size)
{
	return sys_map_zeros_near(sys_address_apart(size), size);
}

static inline pid_t sys_getpid(void)
{
	return (pid_t)sys(getpid);
}

static inline pid_t sys_gettid(void)
{
	return (pid_t)sys(gettid);
}

#endif
