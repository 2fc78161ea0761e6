/* C++'s operators new and delete. A C++ library builds them on malloc, which counts for them, so they are
 * only passed on. An allocator such as jemalloc has its own, which are counted here. */
#include <malloc.h>
#include <sys/auxv.h>

#include "capture/capture.h"
#include "overrides/heap_calls.h"
#include "overrides/override.h"

/* Every form has at most three arguments, all in registers. */
typedef void *operator_function(uintptr_t first, uintptr_t second, uintptr_t third);

/* clang-format off */
#define OPERATORS(NEW, DELETE) \
	NEW(_Znwm) NEW(_ZnwmRKSt9nothrow_t) NEW(_ZnwmSt11align_val_t) NEW(_ZnwmSt11align_val_tRKSt9nothrow_t) \
	NEW(_Znam) NEW(_ZnamRKSt9nothrow_t) NEW(_ZnamSt11align_val_t) NEW(_ZnamSt11align_val_tRKSt9nothrow_t) \
	DELETE(_ZdlPv) DELETE(_ZdlPvm) DELETE(_ZdlPvRKSt9nothrow_t) DELETE(_ZdlPvSt11align_val_t) \
	DELETE(_ZdlPvmSt11align_val_t) DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
	DELETE(_ZdaPv) DELETE(_ZdaPvm) DELETE(_ZdaPvRKSt9nothrow_t) DELETE(_ZdaPvSt11align_val_t) \
	DELETE(_ZdaPvmSt11align_val_t) DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* clang-format on */

/* The first object from `map` on that defines the name. */
static const struct link_map *find_definition(const struct link_map *map, const char *name, void **address)
{
	for (; map; map = map->l_next) {
		struct dynamic object = dynamic_open(map->l_addr, map->l_ld);

		if ((*address = dynamic_find(&object, name)))
			break;
	}
	return map;
}

static bool is_allocator(const struct link_map *map)
{
	return map && map == find_definition(dynamic_self()->l_next, "malloc", &(void *){NULL});
}

static void *plain_new(uintptr_t size, uintptr_t second, uintptr_t third)
{
	(void)second, (void)third;
	return malloc(size);
}

static void *aligned_new(uintptr_t size, uintptr_t alignment, uintptr_t third)
{
	(void)third;
	return memalign(alignment, size);
}

static void *plain_delete(uintptr_t block, uintptr_t second, uintptr_t third)
{
	(void)second, (void)third;
	free((void *)block);
	return NULL;
}

/* With no C++ library loaded, a weak reference finds our operator, where bare it would have found none. */
static operator_function *stand_in_for(const char *name)
{
	if (text_after(name, "_Zd"))
		return plain_delete;
	return text_after(name + strlen("_Znwm"), "St11align_val_t") ? aligned_new : plain_new;
}

/* Sets *next, and returns what the override is to jump to from now on. */
static operator_function *choose(const char *name, operator_function **next, operator_function *counting)
{
	void *address = NULL;
	const struct link_map *home = find_definition(dynamic_self()->l_next, name, &address);

	if (!home)
		return stand_in_for(name);
	store_relaxed(*next, address);
	return is_allocator(home) ? counting : (operator_function *)address;
}

#define DEFINE_OPERATOR(name, counted_call)                                                          \
	static operator_function first##name, *target##name = first##name, *next##name;              \
	UNSEEN_FRAME static void *counting##name(uintptr_t first, uintptr_t second, uintptr_t third) \
	{                                                                                            \
		return counted_call;                                                                 \
	}                                                                                            \
	static void *first##name(uintptr_t first, uintptr_t second, uintptr_t third)                 \
	{                                                                                            \
		store_release(target##name, choose(#name, &next##name, counting##name));             \
		return target##name(first, second, third);                                           \
	}                                                                                            \
	OVERRIDE(void *, name, (uintptr_t first, uintptr_t second, uintptr_t third))                 \
	{                                                                                            \
		return load_acquire(target##name)(first, second, third);                             \
	}

static inline void release_if_tracked(uintptr_t block)
{
	if (heap_may_track((void *)block))
		heap_release((void *)block);
}

#define DEFINE_NEW(name) DEFINE_OPERATOR(name, HEAP_COUNTED(first, next##name(first, second, third)))
#define DEFINE_DELETE(name) \
	DEFINE_OPERATOR(name, (release_if_tracked(first), next##name(first, second, third)))
OPERATORS(DEFINE_NEW, DEFINE_DELETE)

#define NAME_OF(name) #name "\0"

/* Those that would only be passed on are taken out of the loader's sight, which passes over a symbol whose
 * value is zero. That saves a jump; and in a program that starts with no C++, each library that comes later
 * keeps the operators that it brings. The table of symbols has pages of its own: see mk/library.mk. */
void heap_withdraw_operators(void)
{
	static bool done;

	if (swap_atomic(done, true))
		return;

	const struct link_map *self = dynamic_self();
	struct dynamic own = dynamic_open(self->l_addr, self->l_ld);
	uintptr_t start = (uintptr_t)own.symbols & -getauxval(AT_PAGESZ), size = (uintptr_t)own.names - start;
	bool writable = false;
	void *address;

	for (const char *name = OPERATORS(NAME_OF, NAME_OF); *name; name += strlen(name) + 1) {
		if (is_allocator(find_definition(self->l_next, name, &address)))
			continue;
		if (!writable && sys(mprotect, start, size, PROT_READ | PROT_WRITE) < 0)
			return;
		writable = true;
		((Elf64_Sym *)dynamic_symbol(&own, name))->st_value = 0;
	}
	if (writable)
		sys(mprotect, start, size, PROT_READ);
}
