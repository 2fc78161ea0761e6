/* The walk as a function of registers and memory, with no signal involved. */
#include <execinfo.h>

#include "common/base/process.h"
#include "common/unwind/loaded.h"
#include "common/unwind/rules.h"
#include "common/unwind/walk.h"
#include "unit.h"

#define DEPTH 256

static walk_frame frames[DEPTH];
static struct trail trail;

static struct walk walk_from(const struct registers *registers, struct stack_range stack,
                             enum unwind_mode mode)
{
	struct walk walk = {
		.mode = mode, .stack = stack, .frames = frames, .trail = &trail, .capacity = DEPTH};

	process_init();
	loaded_init(false);
	walk_stack(&walk, registers);
	return walk;
}

__attribute__((noinline)) static void compare_with_libgcc(int more_frames, enum unwind_mode mode)
{
	void *expected[DEPTH];
	struct registers registers;
	ucontext_t context;

	if (more_frames) {
		compare_with_libgcc(more_frames - 1, mode);
		__asm__ volatile("");
		return;
	}
	int count = backtrace(expected, DEPTH);
	getcontext(&context);
	registers_from_context(&registers, &context);
	struct walk walk = walk_from(&registers, (struct stack_range){0}, mode);
	assert_int_equal(walk.end, SELFPROF_WALK_WHOLE);
	assert_true(walk.count > 20);
	/* From the root, since a sanitizer adds a frame of its own to backtrace's. */
	for (unsigned i = 1; i < walk.count; i++)
		assert_int_equal(walk_frame_address(frames[walk.count - i]) + 1,
		                 (uintptr_t)expected[count - i]);
}

static void a_walk_gives_the_return_addresses_that_backtrace_does(void **state)
{
	(void)state;
	compare_with_libgcc(20, UNWIND_AUTO);
	compare_with_libgcc(20, UNWIND_AUTO); /* now from the cache */
	compare_with_libgcc(20, UNWIND_LIBUNWIND);
}

/* As a recorder outside a process has it: the stack as it was, and nothing by plain loads. */
static struct {
	uintptr_t start;
	uint8_t bytes[32768];
} snapshot;

static bool copy_from_snapshot(const struct address_space *space, void *to, uintptr_t from, size_t size)
{
	(void)space;
	if (from - snapshot.start > sizeof snapshot.bytes - size)
		return memory_copy(to, from, size);
	memcpy(to, snapshot.bytes + (from - snapshot.start), size);
	return true;
}

__attribute__((noinline)) static struct walk take_snapshot(int more_frames, struct registers *registers)
{
	ucontext_t context;

	if (more_frames) {
		struct walk walk = take_snapshot(more_frames - 1, registers);

		__asm__ volatile("" ::: "memory");
		return walk;
	}
	getcontext(&context);
	registers_from_context(registers, &context);
	snapshot.start = registers->value[ARCH_SP] & -(uintptr_t)1024;
	for (size_t at = 0; at < sizeof snapshot.bytes; at += 1024)
		memory_copy(snapshot.bytes + at, snapshot.start + at, 1024);
	return walk_from(registers, (struct stack_range){0}, UNWIND_AUTO);
}

__attribute__((noinline)) static void overwrite_stack(void)
{
	volatile char room[sizeof snapshot.bytes];

	for (size_t i = 0; i < sizeof room; i++)
		room[i] = 1;
}

static void another_address_space_is_walked_through_its_reader(void **state)
{
	static struct cache_entry rules[1 << RULE_CACHE_BITS][2];
	walk_frame later_frames[DEPTH];
	uintptr_t stack_pointers[DEPTH];
	struct address_space space = own_space_unloading;
	struct walk later = {
		.space = &space, .frames = later_frames, .stack_pointers = stack_pointers, .capacity = DEPTH};
	struct registers registers;
	struct walk then = take_snapshot(5, &registers);

	(void)state;
	/* A sanitizer makes frames larger, and all that are gone by now must be in the copy. */
	assert_true((uintptr_t)__builtin_frame_address(0) - snapshot.start < sizeof snapshot.bytes);
	overwrite_stack();
	space.copy = copy_from_snapshot;
	space.rules = rules;
	walk_stack(&later, &registers);
	assert_int_equal(later.end, SELFPROF_WALK_WHOLE);
	assert_true(then.count > 6);
	assert_int_equal(later.count, then.count);
	assert_memory_equal(later_frames, frames, then.count * sizeof *frames);
	assert_int_equal(stack_pointers[0], registers.value[ARCH_SP]);
	for (unsigned i = 1; i < later.count; i++)
		assert_true(stack_pointers[i] > stack_pointers[i - 1]);
}

/* A page of pointers into itself, into code and to nowhere, between two that fault. */
static void a_stack_of_garbage_ends_the_walk_and_never_faults(void **state)
{
	const size_t page = 65536, words = page / sizeof(uintptr_t);
	char *area = sys_map(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t *stack = (uintptr_t *)(area + page);
	uint64_t seed = 7;
	unsigned longest = 0;

	(void)state;
	assert_int_equal(sys(mprotect, stack, page, PROT_READ | PROT_WRITE), 0);
	for (int round = 0; round < 3000; round++) {
		struct registers registers = {.known = ALL_REGISTERS, .interrupted = true};

		for (size_t i = 0; i < words && round % 100 == 0; i++) {
			uint64_t x = unit_random(&seed);
			const uintptr_t choices[] = {x, (uintptr_t)area + (x >> 8) % (3 * page),
			                             (uintptr_t)walk_stack - (x >> 8) % 8000,
			                             (uintptr_t)getcontext + (x >> 8) % 100000};

			stack[i] = choices[x % 4];
		}
		for (int i = 0; i < ARCH_REGISTERS; i++)
			registers.value[i] = stack[unit_random(&seed) % words];
		registers.pc = stack[unit_random(&seed) % words];
		registers.value[ARCH_SP] = (uintptr_t)&stack[unit_random(&seed) % words];
		memory_by_probing = round % 2;
		struct walk walk =
			walk_from(&registers, (struct stack_range){(uintptr_t)stack, (uintptr_t)stack + page},
		                  round % 3);
		assert_in_range(walk.count, 0, DEPTH - 1);
		longest = most(longest, walk.count);
	}
	assert_true(longest > 2);
}

UNIT_MAIN(cmocka_unit_test(a_walk_gives_the_return_addresses_that_backtrace_does),
          cmocka_unit_test(another_address_space_is_walked_through_its_reader),
          cmocka_unit_test(a_stack_of_garbage_ends_the_walk_and_never_faults))
