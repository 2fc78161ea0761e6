/* Tries what `record -p`, a static program and --kernel need. */
#include "commands/checks.h"
#include "common/dump/definitions.h"
#include "common/event/names.h"
#include "common/event/perf.h"
#include "outside/cpu_rings.h"
#include "symbols/elf_file.h"
#include "symbols/kernel_names.h"
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRIAL (30 * MILLISECOND)

static struct perf_event_attr clock_event(bool with_kernel)
{
	return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
	                                .size = sizeof(struct perf_event_attr),
	                                .config = PERF_COUNT_SW_TASK_CLOCK,
	                                .sample_period = MILLISECOND,
	                                .exclude_kernel = !with_kernel,
	                                .exclude_hv = 1,
	                                .exclude_callchain_kernel = !with_kernel};
}

static void count_sample(const struct perf_event_header *record, const struct record_source *source,
                         void *count)
{
	(void)source;
	*(int *)count += record->type == PERF_RECORD_SAMPLE;
}

/* Returns whether a child could be sampled; if not, the finding says why. */
static bool sample_child(struct finding *finding, const char *consequence)
{
	struct perf_event_attr attr = clock_event(false);
	g_autoptr(GError) error = NULL;
	struct cpu_rings *rings;
	int gate[2], problem, count = 0;
	char why[384];
	pid_t child;

	process_init();
	if (!(rings = cpu_rings_new(attr, &error)) || pipe(gate) || (child = fork()) < 0) {
		conclude(finding, VERDICT_LIMITED, "%s. %s", error ? error->message : g_strerror(errno),
		         consequence);
		return false;
	}
	close(gate[child == 0]);
	if (child == 0) {
		if (read(gate[0], why, 1) == 0)
			spin_for(TRIAL);
		_exit(0);
	}
	problem = cpu_rings_watch(rings, child, false);
	close(gate[1]);
	waitpid(child, NULL, 0);
	cpu_rings_drain(rings, UINT64_MAX, count_sample, &count);
	cpu_rings_free(rings);
	if (problem)
		event_explain_on(&attr, child, -1, problem, why, sizeof(why));
	if (!count)
		conclude(finding, VERDICT_LIMITED, "%s. %s",
		         problem ? why : "an event on another process takes no samples", consequence);
	return count;
}

void check_attaching(struct finding *finding)
{
	g_autofree char *scope = NULL;

	if (!sample_child(finding, "`record -p` is not possible"))
		return;
	if (geteuid() && g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &scope, NULL, NULL) &&
	    *scope != '0')
		conclude(
			finding, VERDICT_LIMITED,
			"`record -p` works, but without stacks for waits or Python's frames, as kernel.yama.ptrace_scope is %c; root has them",
			*scope);
	else
		conclude(finding, VERDICT_OK, "`record -p` works on %s",
		         geteuid() ? "your own processes" : "any process");
}

void check_static_programs(struct finding *finding)
{
	if (sample_child(finding, "Static, musl and plain Go programs cannot be recorded"))
		conclude(finding, VERDICT_OK, "`record` samples them from outside");
}

void check_kernel_frames(struct finding *finding)
{
	struct perf_event_attr attr = clock_event(true);
	int fd = perf_open(&attr, 0, -1, -1, true);
	uint8_t id[BUILD_ID_MAX] = {0};
	g_autofree char *boot = kernel_read_boot_id(id) ? hex_string(id, sizeof(id)) : NULL;
	struct perf_map *names = NULL;
	const char *why_not;

	if (fd < 0)
		conclude(finding, VERDICT_LIMITED, "%s. System time is shown without them",
		         fd == -EACCES ? KERNEL_NOT_ALLOWED : "kernel frames need perf events");
	else if (!(names = kernel_names_read(boot, &why_not)))
		conclude(finding, VERDICT_LIMITED, "--kernel works, but without names: %s", why_not);
	else
		conclude(finding, VERDICT_OK, "--kernel works, with names");
	perf_map_free(names);
}
