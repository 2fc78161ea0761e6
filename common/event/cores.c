/* Finds the kinds of core in sysfs, and spells generic events for each. */
#include "common/event/cores.h"

#include <sys/utsname.h>

#include "common/base/sys.h"
#include "common/event/kernel_files.h"
#include "common/event/kinds.h"
#include "common/event/perf.h"

/* PERF_PMU_TYPE_SHIFT, which is newer than the oldest headers that we build with. */
#define PMU_TYPE_SHIFT 32
/* Arm's PMUs heed those bits from Linux 6.6. Intel's always have. */
#define ARM_HEEDS_PMU_TYPE 606

#define CACHE_READ(cache, result) \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_##result << 16
#define HARDWARE(event) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event

/* What Arm's PMUs call the generic events in sysfs, where each lists only those that it has. */
static const struct arm_alias {
	uint32_t type, config;
	char name[20];
} arm_aliases[] = {
	{HARDWARE(CPU_CYCLES), "cpu_cycles"},
	{HARDWARE(INSTRUCTIONS), "inst_retired"},
	{HARDWARE(CACHE_REFERENCES), "l1d_cache"},
	{HARDWARE(CACHE_MISSES), "l1d_cache_refill"},
	{HARDWARE(BRANCH_INSTRUCTIONS), "br_retired"},
	{HARDWARE(BRANCH_INSTRUCTIONS), "pc_write_retired"},
	{HARDWARE(BRANCH_MISSES), "br_mis_pred"},
	{HARDWARE(BUS_CYCLES), "bus_cycles"},
	{HARDWARE(STALLED_CYCLES_FRONTEND), "stall_frontend"},
	{HARDWARE(STALLED_CYCLES_BACKEND), "stall_backend"},
	{CACHE_READ(L1D, ACCESS), "l1d_cache"},
	{CACHE_READ(L1D, MISS), "l1d_cache_refill"},
	{CACHE_READ(L1I, ACCESS), "l1i_cache"},
	{CACHE_READ(L1I, MISS), "l1i_cache_refill"},
	{CACHE_READ(LL, ACCESS), "ll_cache_rd"},
	{CACHE_READ(LL, MISS), "ll_cache_miss_rd"},
	{CACHE_READ(DTLB, ACCESS), "l1d_tlb"},
	{CACHE_READ(DTLB, MISS), "l1d_tlb_refill"},
	{CACHE_READ(ITLB, ACCESS), "l1i_tlb"},
	{CACHE_READ(ITLB, MISS), "l1i_tlb_refill"},
	{CACHE_READ(BPU, ACCESS), "br_pred"},
	{CACHE_READ(BPU, MISS), "br_mis_pred"},
};

static int open_pmu_file(const char *pmu, const char *name)
{
	int devices = files_open_sys(PMU_DEVICES), folder = files_open_entry(devices, pmu);
	int fd = files_open_entry(folder, name);

	files_close(folder);
	files_close(devices);
	return fd;
}

/* Only a core's PMU has a file `cpus`. The others that belong to some CPUs have `cpumask`. */
void cores_find(struct core_kinds *kinds)
{
	int devices = files_open_sys(PMU_DEVICES);
	struct files_listing listing;

	kinds->count = 0;
	files_list(&listing, devices);
	for (const char *pmu; kinds->count < MOST_CORE_KINDS && (pmu = files_next(&listing));) {
		struct core_kind *kind = &kinds->items[kinds->count];
		char path[2 * sizeof kind->pmu];
		uint64_t type;

		text_format(path, sizeof path, "%s/cpus", pmu);
		if (sys(faccessat, devices, path, 0) < 0 ||
		    files_take_number(open_pmu_file(pmu, "type"), &type) < 0)
			continue;
		text_format(kind->pmu, sizeof kind->pmu, "%s", pmu);
		kind->type = (uint32_t)type;
		kinds->count++;
	}
	files_close(devices);
	if (kinds->count == 1)
		kinds->count = 0;
}

int cores_kind_of(const struct core_kinds *kinds, int cpu)
{
	for (int i = 0; i < kinds->count; i++) {
		char text[1024];
		const char *ranges = text;

		files_take_text(open_pmu_file(kinds->items[i].pmu, "cpus"), text, sizeof text);
		for (uint64_t first, last; files_next_range(&ranges, &first, &last);)
			if (first <= (uint64_t)cpu && (uint64_t)cpu <= last)
				return i;
	}
	return -1;
}

static bool needs_arm_alias(void)
{
	struct utsname system = {0};

	sys(uname, &system);
	return kernel_version(system.release) < ARM_HEEDS_PMU_TYPE;
}

static bool encode_by_alias(const struct core_kind *kind, struct perf_event_attr *attr)
{
	for (const struct arm_alias *alias = arm_aliases; alias < arm_aliases + COUNT_OF(arm_aliases);
	     alias++) {
		struct event_spec found = {0};
		char terms[sizeof alias->name], unused[8];

		if (alias->type != attr->type || alias->config != attr->config)
			continue;
		text_format(terms, sizeof terms, "%s", alias->name);
		if (pmu_find(kind->pmu, terms, &found, (struct why){unused, sizeof unused}) == 0) {
			attr->type = kind->type;
			attr->config = found.attr.config;
			return true;
		}
	}
	return false;
}

void cores_encode(const struct core_kind *kind, struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_RAW)
		attr->type = kind->type;
	else if (!needs_arm_alias() || !encode_by_alias(kind, attr))
		attr->config |= (uint64_t)kind->type << PMU_TYPE_SHIFT;
}

bool cores_are_wanted(const struct event_spec *specs, int count, int index)
{
	bool wanted = false;

	for (int i = 0; i < count; i++) {
		if (i != index && (!specs[i].group || specs[i].group != specs[index].group))
			continue;
		if (!specs[i].any_core && perf_is_hardware(&specs[i].attr))
			return false;
		wanted |= specs[i].any_core;
	}
	return wanted;
}
