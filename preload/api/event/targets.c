/* Works out the threads and CPUs that an event is opened on. */
#include <errno.h>
#include <stdlib.h>

#include "api/event/internal.h"
#include "common/base/sys.h"
#include "common/event/kernel_files.h"

#define CPU_LIMIT 65536

static int add(struct targets *set, struct target target)
{
	/* The array doubles each time its count reaches a power of two. */
	if ((set->count & (set->count - 1)) == 0) {
		struct target *items =
			realloc(set->items, (set->count ? set->count * 2 : 1) * sizeof(*items));

		if (!items)
			return api_fail(ENOMEM, "out of memory");
		set->items = items;
	}
	set->items[set->count++] = target;
	return 0;
}

static bool has(const struct targets *set, struct target target)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->items[i].tid == target.tid && set->items[i].cpu == target.cpu)
			return true;
	return false;
}

/* What is named twice is still counted once. */
static int add_new(struct targets *set, struct target target)
{
	return has(set, target) ? 0 : add(set, target);
}

static int add_process(struct targets *threads, pid_t pid)
{
	char path[32];
	struct files_listing listing;
	int result = 0;

	if (pid)
		text_format(path, sizeof(path), "/proc/%d/task", pid);

	int folder = sys_open(pid ? path : "/proc/self/task", O_RDONLY | O_DIRECTORY, 0);

	if (folder < 0) {
		struct why why = api_why();

		return refuse(why, folder == -ENOENT ? ESRCH : -folder,
		              "cannot list the threads of process %d: %s", pid,
		              folder == -ENOENT ? "it does not exist, or /proc is not mounted"
		                                : "/proc/PID/task does not open");
	}
	files_list(&listing, folder);
	for (const char *name; result == 0 && (name = files_next(&listing));) {
		uint64_t tid;

		if (spelling_number(name, 10, &tid))
			result = add_new(threads, (struct target){(pid_t)tid, -1, true});
	}
	files_close(folder);
	return result;
}

static int find_threads(const struct selfprof_event_opts *opts, struct targets *threads)
{
	int result = 0;

	if (!opts->thread_count && !opts->process_count)
		return add(threads,
		           (struct target){opts->flags & SELFPROF_EVENT_WHOLE_CPU ? -1 : sys_gettid(), -1,
		                           false});
	for (size_t i = 0; result == 0 && i < opts->thread_count; i++) {
		pid_t tid = opts->threads[i] ? opts->threads[i] : sys_gettid();

		result =
			tid < 0 ? api_fail(
					  EINVAL,
					  "opts.threads has a negative id; for every task, use SELFPROF_EVENT_WHOLE_CPU")
				: add_new(threads, (struct target){tid, -1, false});
	}
	for (size_t i = 0; result == 0 && i < opts->process_count; i++)
		result = add_process(threads, opts->processes[i]);
	return result;
}

/* Leaves the set empty where sysfs is missing. */
static int find_online(struct targets *online)
{
	char text[4096];
	const char *ranges = text;
	uint64_t first, last;
	int folder = files_open_sys("devices/system/cpu"), result = 0;

	files_take_text(files_open_entry(folder, "online"), text, sizeof(text));
	files_close(folder);
	while (files_next_range(&ranges, &first, &last))
		for (uint64_t cpu = first; result == 0 && cpu <= last && cpu < CPU_LIMIT; cpu++)
			result = add(online, (struct target){0, (int)cpu, false});
	return result;
}

static int find_cpus(const struct selfprof_event_opts *opts, bool each_cpu, struct targets *cpus)
{
	if (!opts->cpu_count && !each_cpu)
		return add(cpus, (struct target){0, -1, false});
	if (!opts->cpu_count) {
		int result = find_online(cpus);

		return result < 0 || cpus->count
		               ? result
		               : api_fail(
					 ENODEV,
					 "cannot read /sys/devices/system/cpu/online; name the CPUs in opts.cpus");
	}

	struct targets online = {0};
	int result = find_online(&online);

	for (size_t i = 0; result == 0 && i < opts->cpu_count; i++) {
		struct target cpu = {0, opts->cpus[i], false};

		if (cpu.cpu >= 0 && (!online.count || has(&online, cpu))) {
			result = add_new(cpus, cpu);
		} else {
			struct why why = api_why();

			result =
				refuse(why, ENODEV,
			               "opts.cpus names CPU %d, which is offline or does not exist", cpu.cpu);
		}
	}
	cpus->some_cpus = cpus->count != online.count;
	free(online.items);
	return result;
}

static int copy_leader(const struct selfprof_event *leader, struct targets *targets)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < leader->slot_count; i++)
		if (leader->slots[i].kind <= 0 ||
		    leader->slots[i].target.cpu >= 0) /* once for all kinds of core */
			result = add(targets, leader->slots[i].target);
	targets->some_cpus = leader->some_cpus;
	return result;
}

int targets_find(const struct selfprof_event_opts *opts, bool each_cpu, struct targets *targets)
{
	struct targets threads = {0}, cpus = {0};

	*targets = (struct targets){0};
	if (opts->group)
		return copy_leader(opts->group, targets);

	int result = find_threads(opts, &threads);

	if (result == 0)
		result = find_cpus(opts, each_cpu || (opts->flags & SELFPROF_EVENT_WHOLE_CPU), &cpus);
	for (size_t t = 0; t < threads.count; t++)
		for (size_t c = 0; result == 0 && c < cpus.count; c++)
			result = add(targets, (struct target){threads.items[t].tid, cpus.items[c].cpu,
			                                      threads.items[t].may_end});
	targets->some_cpus = cpus.some_cpus;
	free(threads.items);
	free(cpus.items);
	return result;
}
