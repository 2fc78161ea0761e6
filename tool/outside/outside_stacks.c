/* Walks the program's frames, and adds Python's and the kernel's. */
#include "outside/outside_stacks.h"
#include "outside/foreign_python.h"

#define MOST_KERNEL_FRAMES 128

struct outside_walker {
	unsigned depth;
	enum unwind_mode mode;
	walk_frame *frames;
	struct splicer *splicer; /* NULL where Python's frames are not wanted */
};

struct outside_walker *outside_walker_new(const struct settings *settings)
{
	struct outside_walker *walker = g_new(struct outside_walker, 1);
	unsigned depth = MIN(settings->depth, SELFPROF_DUMP_MAX_DEPTH - MOST_KERNEL_FRAMES - 1);

	*walker = (struct outside_walker){depth, settings->unwind, g_new(walk_frame, depth),
	                                  settings->python && splice_start() ? splicer_new(depth) : NULL};
	return walker;
}

void outside_walker_free(struct outside_walker *walker)
{
	g_free(walker->frames);
	g_free(walker);
}

/* Returns whether it may have Python's frames. */
static bool walk_native(struct outside_walker *walker, struct traced_thread *thread, struct walk *walk,
                        const struct registers *registers, const struct stack_copy *copy)
{
	*walk = (struct walk){.mode = copy ? walker->mode : UNWIND_AUTO,
	                      .frames = walker->frames,
	                      .capacity = walker->depth,
	                      .stack_pointers =
	                              walker->splicer ? splicer_stack_pointers(walker->splicer) : NULL};
	foreign_space_walk(thread->process->space, thread->tid, walk, registers, copy);
	if (walker->splicer)
		foreign_python_look_for(thread->process, walk);
	return thread->process->python;
}

static struct registers registers_of(const uint64_t *values)
{
	static const uint8_t numbers[ARCH_PERF_COUNT] = ARCH_PERF_ORDER;
	struct registers registers = {values[ARCH_PERF_PC], true, ALL_REGISTERS, {0}};

	for (size_t i = 0; i < ARCH_PERF_COUNT; i++)
		if (numbers[i] < ARCH_REGISTERS)
			registers.value[numbers[i]] = values[i];
	return registers;
}

void outside_walk_sample(struct outside_walker *walker, struct traced_thread *thread,
                         const struct ring_sample *taken, struct outside_sample *sample)
{
	struct tracee *tracee = thread->process;
	walk_frame kernel[MOST_KERNEL_FRAMES];
	struct walk walk;

	if (taken->in_kernel && !taken->stack_size) {
		sample->frame = image_dump_phase(tracee->dump, "[exec, exit or a stack's growth]");
	} else if (!taken->registers) {
		sample->bits |= SELFPROF_WALK_NOT_SEEN;
		image_dump_note(tracee->dump, "The stacks of 32-bit programs are not walked.");
		return;
	} else {
		struct registers registers = registers_of(taken->registers);
		const struct stack_copy copy = {taken->stack, registers.value[ARCH_SP], taken->stack_size};

		if (walk_native(walker, thread, &walk, &registers, &copy))
			foreign_python_add_to_sample(walker->splicer, thread, &walk, &copy, sample->time_ns);
		sample->frame = image_dump_stack(tracee->dump, tracee->space, &walk, 0);
		sample->bits |= walk_sample_bits(&walk);
	}
	thread->last_frame = sample->frame;
	thread->last_bits = sample->bits & ~SELFPROF_SAMPLE_BITS(0, 3);
	walk = (struct walk){
		.frames = kernel,
		.count = kernel_frames_of(taken->chain, taken->chain_length, kernel, MOST_KERNEL_FRAMES)};
	sample->frame = image_dump_stack(tracee->dump, tracee->space, &walk, sample->frame);
}

void outside_walk_blocked(struct outside_walker *walker, struct traced_thread *thread,
                          const struct registers *registers, struct outside_sample *sample)
{
	struct walk walk;

	if (walk_native(walker, thread, &walk, registers, NULL))
		foreign_python_add_to_wait(walker->splicer, thread, &walk);
	sample->frame = image_dump_stack(thread->process->dump, thread->process->space, &walk, 0);
	sample->bits |= walk_sample_bits(&walk);
}
