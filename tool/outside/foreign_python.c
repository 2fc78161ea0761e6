/* Python's frames are not in the copy of the stack, and can only be read as they are now. So the sample is
 * made one of now: it keeps the native frames whose calls are still on the thread's stack, and loses those
 * that have returned. It stays native, and is marked, if it is old, if the thread has stopped running, or if
 * the two stacks do not fit together. */
#include "outside/foreign_python.h"
#include "common/dump/functions.h"
#include "common/unwind/code.h"
#include "outside/proc_files.h"
#include <unistd.h>

#define OLDEST_SAMPLE (4 * MILLISECOND)
#define NOT_READABLE \
	"Python frames are not shown: the process's memory cannot be read; see kernel.yama.ptrace_scope, or run this as root."

static struct dynamic program_symbols(const struct foreign_space *space)
{
	for (unsigned index = 1; index < foreign_space_count(space); index++)
		if (foreign_space_module(space, index)->is_program)
			return foreign_space_symbols(space, index);
	return (struct dynamic){0};
}

static void examine(struct tracee *tracee, unsigned index)
{
	struct module *module = foreign_space_module(tracee->space, index);
	struct dynamic object = foreign_space_symbols(tracee->space, index),
		       program = program_symbols(tracee->space);
	struct python python;
	enum python_verdict verdict = python_identify(&python, module, &object, &program);

	/* While the loader is still at work, it looks like some other build. */
	module->examined =
		verdict != PYTHON_OTHER_BUILD || clock_now() > tracee->dump->header.start_ns + SECOND;
	if (verdict == PYTHON_KNOWN)
		*(tracee->python = g_new(struct python, 1)) = python;
	else if (verdict != PYTHON_ABSENT && module->examined && proc_cpu_ns(tracee->pid))
		image_dump_note(
			tracee->dump,
			memory_copy(&python, module->start, 1)
				? "Python frames are not shown: this version or build of Python is not known."
				: NOT_READABLE);
}

void foreign_python_look_for(struct tracee *tracee, const struct walk *walk)
{
	for (unsigned i = 0; i < walk->count && !tracee->python; i++)
		if (walk_frame_module(walk->frames[i]) &&
		    !foreign_space_module(tracee->space, walk_frame_module(walk->frames[i]))->examined)
			examine(tracee, walk_frame_module(walk->frames[i]));
}

/* glibc keeps the head of a thread's robust list in the structure that its pthread_t points to. The range of
 * the stack takes in just the outermost frame: that says which marks are not on this stack, and allows no
 * plain load. */
static void splice_from_outside(struct splicer *splicer, struct traced_thread *thread, struct walk *walk)
{
	uintptr_t outermost = walk->stack_pointers[walk->count - 1];

	if (!thread->handle)
		syscall(SYS_get_robust_list, thread->tid, &thread->handle, &(size_t){0});
	walk->other_thread = true;
	walk->stack = (struct stack_range){outermost, outermost + (outermost != walk->stack_pointers[0])};
	splice_python(splicer, thread->process->python, walk, thread->handle, &thread->python);
}

void foreign_python_add_to_wait(struct splicer *splicer, struct traced_thread *thread, struct walk *walk)
{
	if (walk->count)
		splice_from_outside(splicer, thread, walk);
}

/* Whether the address that returns to a frame is still where the copy has it, in the frame that it called. */
static bool still_calls(const struct walk *walk, unsigned index, const struct stack_copy *copy,
                        const uint8_t *now)
{
	uintptr_t low = walk->stack_pointers[index - 1] - copy->start,
		  high = walk->stack_pointers[index] - copy->start;

	for (uintptr_t at = high; high <= copy->size && at >= low + sizeof(at); at -= sizeof(at)) {
		uintptr_t word = *(const memory_any_word *)(copy->bytes + at - sizeof(at));

		if (arch_strip_return_address(word) == walk_frame_address(walk->frames[index]) + 1)
			return word == *(const memory_any_word *)(now + at - sizeof(at));
	}
	return false;
}

/* The index of the innermost frame that is surely there now. A call through a pointer may have gone elsewhere
 * this time, unless it stays in the interpreter, whose frames the marks check. */
static unsigned innermost_alive(const struct traced_thread *thread, const struct walk *walk,
                                const struct stack_copy *copy)
{
	size_t size = MIN(walk->stack_pointers[walk->count - 1] - copy->start, copy->size);
	g_autofree uint8_t *now = g_malloc0(copy->size + 1);
	unsigned index = walk->count - 1;
	struct code_reader reader;
	uintptr_t target;

	if (!memory_copy(now, copy->start, size))
		return walk->count;
	while (index && still_calls(walk, index, copy, now))
		index--;
	code_start(&reader, walk->space);
	return index +
	       (index + 1 < walk->count &&
	        !span_holds(thread->process->python->module, walk_frame_address(walk->frames[index])) &&
	        code_call_before(&reader, walk_frame_address(walk->frames[index + 1]) + 1, &target) !=
	                ARCH_DIRECT_CALL);
}

static bool is_running(const struct traced_thread *thread)
{
	g_autofree char *call = proc_read(thread->process->pid, NULL, "task/%d/syscall", thread->tid);

	return call && call[0] == 'r';
}

static bool runs_python(const struct python *python, const struct walk *walk)
{
	for (unsigned i = 0; i < walk->count; i++)
		if (span_holds(python->module, walk_frame_address(walk->frames[i])))
			return true;
	return false;
}

static bool has_script_frame(const struct walk *walk)
{
	for (unsigned i = 0; i < walk->count; i++)
		if (is_script_frame(walk->frames[i]))
			return true;
	return false;
}

void foreign_python_add_to_sample(struct splicer *splicer, struct traced_thread *thread, struct walk *walk,
                                  const struct stack_copy *copy, uint64_t time_ns)
{
	g_autofree walk_frame *frames = NULL;
	struct walk later = *walk;
	unsigned gone;

	if (!runs_python(thread->process->python, walk))
		return;
	gone = clock_now() - time_ns > OLDEST_SAMPLE ? walk->count : innermost_alive(thread, walk, copy);
	later.count -= gone;
	later.frames = frames = g_new(walk_frame, walk->capacity);
	later.stack_pointers += gone;
	memcpy(frames, walk->frames + gone, later.count * sizeof(*frames));
	if (later.count)
		splice_from_outside(splicer, thread, &later);
	/* The thread has run on meanwhile, so the native frames must have outlasted the reading. */
	if (!later.count || later.end != walk->end || innermost_alive(thread, walk, copy) > gone ||
	    !is_running(thread)) {
		walk->end = walk->end == SELFPROF_WALK_WHOLE ? SELFPROF_WALK_HALF_BUILT : walk->end;
	} else if (has_script_frame(&later)) {
		memcpy(walk->frames, frames, later.count * sizeof(*frames));
		walk->count = later.count;
	}
}
