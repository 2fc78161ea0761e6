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

#include "base/arch.h"
#include "base/util.h"

#ifndef SYS_close_range
#define SYS_close_range 436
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

static inline void *sys_map_zeros(size_t size)
{
	return sys_map(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
	               0);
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
