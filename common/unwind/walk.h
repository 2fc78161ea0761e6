/* Walks a stack: a function of registers and memory, with no part in how they were come by. */
#ifndef SELFPROF_UNWIND_WALK_H
#define SELFPROF_UNWIND_WALK_H

#include <selfprof/dump.h>

#include "common/unwind/modules.h"
#include "common/unwind/stepper.h"

enum unwind_mode {
	UNWIND_AUTO,      /* cached rules, then the stepper, then libunwind, then the code itself */
	UNWIND_LIBUNWIND, /* libunwind for every frame that has unwind data */
	UNWIND_FP,        /* frame pointers for every frame */
};

/* A module's index above an address within an instruction. */
typedef uint64_t walk_frame;
#define WALK_ADDRESS_BITS (64 - MODULE_BITS)

static inline unsigned walk_frame_module(walk_frame frame)
{
	return frame >> WALK_ADDRESS_BITS;
}

static inline uintptr_t walk_frame_address(walk_frame frame)
{
	return frame << MODULE_BITS >> MODULE_BITS;
}

/* A frame of the kernel's is in no module, and has the highest bit of an address set. */
static inline walk_frame kernel_frame(uint64_t address)
{
	return walk_frame_address(address) | (walk_frame)1 << (WALK_ADDRESS_BITS - 1);
}

static inline bool is_kernel_frame(walk_frame frame)
{
	return frame >> (WALK_ADDRESS_BITS - 1) == 1;
}

static inline uint64_t kernel_frame_address(walk_frame frame)
{
	return frame | UINT64_MAX << WALK_ADDRESS_BITS;
}

/* From the addresses of a perf call chain. Returns how many frames it stored. */
static inline unsigned kernel_frames_of(const uint64_t *chain, size_t length, walk_frame *frames,
                                        unsigned room)
{
	const uint64_t lowest_marker = -4095;
	unsigned count = 0;

	for (size_t i = 0; i < length && count < room; i++) {
		if (chain[i] < lowest_marker) {
			frames[count] = kernel_frame(chain[i] - (count != 0));
			count++;
		}
	}
	return count;
}

#define TRAIL_LENGTH 256
#define TRAIL_SIDES 2

/* The calling frames of a thread's last walk, with their rules. The next walk will pass most of them again,
 * and finds them here in order, where the cache would be a miss in memory for each. */
struct trail {
	uint32_t epoch;
	unsigned count, side; /* a walk reads one side of `steps` and writes the other */
	/* The sides take turns, so a shallow stack touches one page. Each ends with a step that has the
	 * highest sp and no rule. */
	struct trail_step {
		uintptr_t sp, pc;
		uint64_t rule;
	} steps[(TRAIL_LENGTH + 1) * TRAIL_SIDES];
};

struct walk {
	const struct address_space *space; /* NULL for this process's */
	enum unwind_mode mode;
	struct stack_range stack; /* read by plain loads, so all zero in another process */
	bool other_thread;        /* which may wake and change its stack meanwhile */
	walk_frame *frames;       /* innermost first */
	uintptr_t
		*stack_pointers; /* NULL, or room for that of each frame, which ends where the next begins */
	unsigned capacity;
	struct trail *trail; /* zeroed at first; or NULL */

	unsigned count;
	enum selfprof_walk_end end;
	bool recovered; /* see SELFPROF_SAMPLE_RECOVERED */
	bool guessed;   /* see SELFPROF_SAMPLE_GUESSED */
	uint32_t epoch; /* of the module indexes */
};

/* How the walk went, as a sample's bits. */
static inline unsigned walk_sample_bits(const struct walk *walk)
{
	return walk->end | (walk->recovered ? SELFPROF_SAMPLE_RECOVERED : 0) |
	       (walk->guessed ? SELFPROF_SAMPLE_GUESSED : 0);
}

/* Signals must be blocked. */
void walk_stack(struct walk *walk, const struct registers *start);

/* Of the calling thread, from a call, with a trail. It fails unless every frame up to the entry has a plain
 * rule that is cached, and so takes no lock and needs no signals blocked. */
bool walk_known_stack(struct walk *walk, const struct registers *start);

#endif
