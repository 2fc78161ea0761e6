/* Reads a thread's `schedstat` and `syscall` files. */
#include "sources/task_files.h"

#include <errno.h>

#include "common/base/descriptors.h"
#include "common/base/text.h"

#define LINE_SIZE 256

struct blocked_call {
	struct registers registers;
	uintptr_t arguments[3];
};

static bool take_line(const char *line, void *copy)
{
	return text_format(copy, LINE_SIZE, "%s", line) > 0;
}

/* Returns 0, -ENOENT, or -EAGAIN while the host counts on the lowest free descriptor. */
static int read_task_file(const struct thread *thread, const char *name, char line[LINE_SIZE])
{
	char path[64];

	if (!descriptors_try_visit())
		return -EAGAIN;
	text_format(path, sizeof path, "/proc/self/task/%d/%s", thread->tid, name);
	bool found = descriptors_read_lines(path, take_line, line);
	descriptors_leave();
	return found ? 0 : -ENOENT;
}

uint64_t task_runnable_ns(const struct thread *thread, uint64_t otherwise)
{
	char line[LINE_SIZE];
	const char *at = line;

	if (read_task_file(thread, "schedstat", line) < 0)
		return otherwise;
	text_take_number(&at, 10);
	return text_take_number(&at, 10);
}

/* "NUMBER ARGUMENTS... SP PC" in a system call, "-1 SP PC" outside one, or "running". */
static enum look_result read_call(const struct thread *thread, struct blocked_call *blocked, uint32_t *call)
{
	struct registers *registers = &blocked->registers;
	char line[LINE_SIZE];
	const char *at = line;
	int error = read_task_file(thread, "syscall", line);

	if (error < 0)
		return error == -EAGAIN ? SEEN_RUNNING : SEEN_NOTHING;
	if (line[0] == 'r')
		return SEEN_RUNNING;
	at += line[0] == '-';
	*call = text_take_number(&at, 10) + 1;
	*call = line[0] == '-' ? 0 : *call;
	*blocked = (struct blocked_call){.registers = {.known = 1u << ARCH_SP, .interrupted = true}};
	for (size_t i = 0; *at; i++) {
		registers->value[ARCH_SP] = registers->pc;
		registers->pc = text_take_number(&at, 16);
		if (i < COUNT_OF(blocked->arguments))
			blocked->arguments[i] = registers->pc;
	}
	return registers->pc ? SEEN_BLOCKED : SEEN_RUNNING;
}

/* The thread cannot end meanwhile, so its stack stays mapped; but it can wake, and then the walk is void. */
enum look_result task_find_blockage(struct thread *thread, uint64_t cpu_ns, struct thread *walker,
                                    struct blockage *found, struct labels *labels)
{
	struct blocked_call blocked;

	*found = (struct blockage){.stack = STACK_NOT_SEEN};
	enum look_result result = read_call(thread, &blocked, &found->call);
	if (result != SEEN_BLOCKED)
		return result;
	capture_stack(&found->stack, thread, walker, &blocked.registers);
	*labels = thread->labels ? *thread->labels : (struct labels){0};
	found->stack.labels = labels;
	if (task_cpu_ns(thread) != cpu_ns)
		return SEEN_WAKING;
	if (found->call == SYS_futex + 1)
		found->lock =
			lock_words_identify(blocked.arguments[0], blocked.arguments[1], blocked.arguments[2]);
	return SEEN_BLOCKED;
}
