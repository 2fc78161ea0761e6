// Each form of new keeps one block of three. Built as a library too, with operators of its own or without.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>

#define NAMED extern "C" __attribute__((noinline))

static void *volatile sink;
static constexpr std::size_t size = 6400;
static constexpr std::align_val_t wide{256};

#ifdef OWN_OPERATORS
static int own_calls;

void *operator new(std::size_t bytes)
{
	own_calls++;
	return std::malloc(bytes);
}

void operator delete(void *block) noexcept
{
	std::free(block);
}

void operator delete(void *block, std::size_t) noexcept
{
	std::free(block);
}
#else
static const int own_calls = 0;
#endif

#define FORM(name, allocate, release, other_release) \
	NAMED void name()                            \
	{                                            \
		sink = allocate;                     \
		release;                             \
		sink = allocate;                     \
		other_release;                       \
		sink = allocate;                     \
	}
FORM(plain, operator new(size), operator delete(sink), operator delete(sink, size))
FORM(array, operator new[](size), operator delete[](sink), operator delete[](sink, size))
FORM(quiet, operator new(size, std::nothrow), operator delete(sink, std::nothrow), operator delete(sink))
FORM(quiet_array, operator new[](size, std::nothrow), operator delete[](sink, std::nothrow),
                                                      operator delete[](sink))
FORM(aligned, operator new(size, wide), operator delete(sink, wide), operator delete(sink, size, wide))
FORM(aligned_array, operator new[](size, wide), operator delete[](sink, wide),
                                                operator delete[](sink, size, wide))
FORM(quiet_aligned, operator new(size, wide, std::nothrow), operator delete(sink, wide, std::nothrow),
                                                            operator delete(sink, wide))
FORM(quiet_aligned_array, operator new[](size, wide, std::nothrow),
                          operator delete[](sink, wide, std::nothrow), operator delete[](sink, wide))

NAMED void use_all_forms()
{
	plain();
	array();
	quiet();
	quiet_array();
	aligned();
	aligned_array();
	quiet_aligned();
	quiet_aligned_array();
	std::printf("%d calls of its own; %zu off\n", own_calls,
	            reinterpret_cast<std::uintptr_t>(sink) % 256);
}

static void give_up()
{
	std::puts("handler");
	std::set_new_handler(nullptr);
}

// With an argument, it first asks for too much.
int main(int argc, char **)
{
	static volatile std::size_t huge = SIZE_MAX / 4;

	try {
		if (argc > 1) {
			std::printf("%p\n", operator new(huge, std::nothrow));
			std::set_new_handler(give_up);
			sink = operator new(huge);
		}
	} catch (const std::bad_alloc &) {
		std::puts("thrown");
	}
	use_all_forms();
}
