/* Stand-ins for what libunwind imports. One thread at a time is inside it, with all signals blocked. */
#include "common/unwind/libunwind_imports.h"

#include "common/base/process.h"
#include "common/base/util.h"

void *libunwind_escape[5];

/* Holds one address space object, which has 116 KB on aarch64, and is never freed piecemeal. */
BULKY static uint64_t heap[32768];
static size_t heap_used;
static int error_number;
static uintptr_t stack_guard = 0x5e1f9d0f00ff0a00;

void libunwind_imports_reset(void)
{
	memset(heap, 0, heap_used * sizeof *heap);
	heap_used = 0;
}

static void *allocate(size_t size)
{
	size_t words = round_up(size, 16) / sizeof *heap;

	if (words > COUNT_OF(heap) - heap_used)
		return NULL;
	heap_used += words;
	return heap + heap_used - words;
}

static void *allocate_array(size_t count, size_t size)
{
	return allocate(count * size);
}

static void *map(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *memory = sys_map(at ? at : sys_address_apart(size), size, protection, flags, fd, offset);

	return memory ? memory : MAP_FAILED;
}

static long unmap(void *at, size_t size)
{
	return sys(munmap, at, size);
}

static void escape(void)
{
	__builtin_longjmp(libunwind_escape, 1);
}

/* From 1.7, it maps memory by number, to get past a host's mmap. */
static long call_by_number(long number, long a, long b, long c, long d, long e, long f)
{
	if (number == SYS_mmap)
		return (long)map((void *)a, b, (int)c, (int)d, (int)e, f);
	if (number != SYS_munmap)
		escape();
	return unmap((void *)a, b);
}

static long page_size(void)
{
	return (long)process.page_size;
}

static int *errno_location(void)
{
	return &error_number;
}

static long succeed(void)
{
	return 0;
}

static long fail(void)
{
	return -1;
}

static bool among(const char *name, const char *list)
{
	for (; *list; list += strlen(list) + 1)
		if (strcmp(name, list) == 0)
			return true;
	return false;
}

void *libunwind_import(const char *name, bool weak)
{
	const struct {
		const char *names;
		void *address;
	} imports[] = {
		{"memcpy\0memmove\0__memcpy_chk\0__memmove_chk\0", memmove},
		{"memset\0__memset_chk\0", memset},
		{"memcmp\0", memcmp},
		{"strlen\0", strlen},
		{"strcmp\0", strcmp},
		{"malloc\0", allocate},
		{"calloc\0", allocate_array},
		{"mmap\0mmap64\0", map},
		{"munmap\0", unmap},
		{"syscall\0", call_by_number},
		{"getpagesize\0sysconf\0", page_size},
		{"__errno_location\0", errno_location},
		{"__stack_chk_guard\0", &stack_guard},
		{"free\0sigfillset\0sigprocmask\0pthread_sigmask\0pthread_mutex_init\0pthread_mutex_lock\0pthread_mutex_unlock\0",
	         succeed},
		/* Its start-up prepares to probe local memory through a pipe, which our accessors replace. */
		{"pipe\0pipe2\0close\0mincore\0msync\0", fail},
	};

	for (size_t i = 0; i < COUNT_OF(imports); i++)
		if (among(name, imports[i].names))
			return imports[i].address;
	return weak ? NULL : (void *)escape;
}
