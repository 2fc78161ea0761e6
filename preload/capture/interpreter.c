/* Each module is asked once, when a stack first passes through it, whether it is Python. That finds one that
 * is loaded late as it finds any other, and costs a process without one a lookup for each module. */
#include "capture/interpreter.h"

#include "capture/preamble.h"
#include "common/unwind/loaded.h"

/* A thread that is preempted in the handler keeps its splicer meanwhile. */
#define MOST_SPLICERS 512

#define NO_FRAMES "Python frames are not shown: "

static const struct python *found;
static bool found_is_permanent;
static uint32_t modules_examined;
static bool examining;

/* One that was unloaded gives way to the next, while other threads may still be reading it. */
BULKY static struct python interpreters[4];
static unsigned interpreters_seen;

BULKY static struct {
	struct splicer *splicer;
	bool taken;
} splicers[MOST_SPLICERS];

const struct python *interpreter_found(void)
{
	return load_acquire(found);
}

static void note_refusal(enum python_verdict verdict, const struct python *python)
{
	struct writer writer = {0};

	if (verdict == PYTHON_KNOWN)
		note(&writer, NO_FRAMES "there was no memory for them.");
	else if (!python->major)
		note(&writer, NO_FRAMES "this Python is older than 3.%d, or is not CPython.", PYTHON_OLDEST);
	else if (verdict == PYTHON_OTHER_VERSION)
		note(&writer, NO_FRAMES "this is Python %u.%u, and only releases of 3.%d to 3.%d are known.",
		     python->major, python->minor, PYTHON_OLDEST, PYTHON_NEWEST);
	else
		note(&writer, NO_FRAMES "this build of Python %u.%u does not lay out its objects as usual.",
		     python->major, python->minor);
	writer_release(&writer);
}

static void examine(unsigned index, uintptr_t address)
{
	struct python *python = &interpreters[interpreters_seen % COUNT_OF(interpreters)];
	struct module *module = &modules[index];
	struct loaded_object loaded;

	if (!modules_still_hold(index, address) || !loaded_find(address, &loaded))
		return;

	struct dynamic object = dynamic_open(loaded.map->l_addr, loaded.map->l_ld);
	struct dynamic program = dynamic_open(_r_debug.r_map->l_addr, _r_debug.r_map->l_ld);
	enum python_verdict verdict =
		found_is_permanent ? PYTHON_ABSENT : python_identify(python, module, &object, &program);
	if (verdict == PYTHON_KNOWN && splice_start()) {
		interpreters_seen++;
		found_is_permanent = module->permanent;
		store_release(found, python);
	} else if (verdict != PYTHON_ABSENT) {
		note_refusal(verdict, python);
	}
	store_release(module->examined, true);
	add_atomic(modules_examined, 1);
}

/* One thread at a time. Any other leaves it to its next sample. */
static void examine_modules(const struct walk *walk)
{
	for (unsigned i = 0; i < walk->count; i++) {
		unsigned index = walk_frame_module(walk->frames[i]);

		if (!index || load_acquire(modules[index].examined))
			continue;
		if (swap_atomic(examining, true))
			return;
		if (!modules[index].examined && loaded_hold()) {
			examine(index, walk_frame_address(walk->frames[i]));
			loaded_release();
		}
		store_release(examining, false);
	}
}

/* The lowest that is free, so that few are ever made. */
static int take_splicer(void)
{
	for (int i = 0; i < MOST_SPLICERS; i++) {
		if (load_relaxed(splicers[i].taken) || swap_atomic(splicers[i].taken, true))
			continue;
		if (splicers[i].splicer || (splicers[i].splicer = splicer_new(settings.depth)))
			return i;
		store_release(splicers[i].taken, false);
		break;
	}
	return -1;
}

/* A probe proves nothing of a page that a waking thread may give back at any moment. */
static bool may_read(const struct walk *walk)
{
	if (!walk->other_thread || !load_relaxed(memory_by_probing))
		return true;

	struct writer writer = {0};
	note(&writer, "Waits have no Python frames: process_vm_readv is not allowed here.");
	writer_release(&writer);
	return false;
}

/* Returns whether the interpreter is still the one that it began with. */
static inline bool walk_once(struct walk *walk, const struct registers *registers, struct thread *thread)
{
	const struct python *python = interpreter_found();
	bool is_wanted = unlikely(python) && may_read(walk);
	int taken = is_wanted ? take_splicer() : -1;

	walk->stack_pointers = taken < 0 ? NULL : splicer_stack_pointers(splicers[taken].splicer);
	walk_stack(walk, registers);
	if (unlikely(load_relaxed(modules_examined) != load_relaxed(modules_added)) && settings.python)
		examine_modules(walk);
	if (taken >= 0) {
		splice_python(splicers[taken].splicer, python, walk, thread->handle, &thread->python);
		store_release(splicers[taken].taken, false);
	} else if (is_wanted && walk->end == SELFPROF_WALK_WHOLE) {
		walk->end = SELFPROF_WALK_HALF_BUILT;
	}
	return python == interpreter_found();
}

void interpreter_walk(struct walk *walk, const struct registers *registers, struct thread *thread)
{
	while (unlikely(!walk_once(walk, registers, thread))) {
	}
}

void interpreter_after_fork(void)
{
	examining = false;
	for (int i = 0; found && i < MOST_SPLICERS; i++)
		splicers[i].taken = false;
}
