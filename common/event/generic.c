/* The names that mean the same on every machine: software, hardware, cache and raw events, and
 * watchpoints. The tables hold arrays, since each pointer would cost every host a relocation. */
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <string.h>

#include "common/event/kinds.h"
#include "common/event/perf.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config
#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
/* Newer than the oldest headers that we build with. */
#define CGROUP_SWITCHES 11

/* Periods are primes, so that a loop cannot stay in step, and give a busy program some 1000 samples a second.
 */
static const struct generic {
	char name[24], alias[24];
	uint8_t type, config;
	uint32_t period;
	char description[56];
} generics[] = {
	{"task-clock", "", SOFTWARE(TASK_CLOCK), 1000003, "CPU time of the thread, in nanoseconds"},
	{"cpu-clock", "", SOFTWARE(CPU_CLOCK), 1000003, "CPU time by the CPU's own timer, in nanoseconds"},
	{"page-faults", "faults", SOFTWARE(PAGE_FAULTS), 17, "Page faults of every kind"},
	{"minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN), 17, "Page faults served from memory"},
	{"major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ), 1, "Page faults that waited for storage"},
	{"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), 1, "Times the thread left its CPU"},
	{"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), 1, "Moves from one CPU to another"},
	{"cgroup-switches", "", PERF_TYPE_SOFTWARE, CGROUP_SWITCHES, 1,
         "Switches to a thread of another cgroup"},
	{"alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS), 1, "Unaligned accesses that the kernel mended"},
	{"emulation-faults", "", SOFTWARE(EMULATION_FAULTS), 1, "Instructions that the kernel emulated"},
	{"dummy", "", SOFTWARE(DUMMY), 1, "Counts nothing; carries task records"},
	{"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), 3000017, "Core clock cycles"},
	{"instructions", "", HARDWARE(INSTRUCTIONS), 4000037, "Instructions retired"},
	{"cache-references", "", HARDWARE(CACHE_REFERENCES), 100003,
         "Cache accesses, usually of the last level"},
	{"cache-misses", "", HARDWARE(CACHE_MISSES), 10007, "Cache misses, usually of the last level"},
	{"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), 1000003, "Branches retired"},
	{"branch-misses", "", HARDWARE(BRANCH_MISSES), 10007, "Branches that were mispredicted"},
	{"bus-cycles", "", HARDWARE(BUS_CYCLES), 100003, "Bus clock cycles"},
	{"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), 1000003,
         "Cycles with no instruction ready to issue"},
	{"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), 1000003,
         "Cycles with no instruction ready to retire"},
	{"ref-cycles", "", HARDWARE(REF_CPU_CYCLES), 2000003,
         "Cycles at a fixed rate, whatever the core's speed"},
};

enum { LOADS = 1, STORES = 2, PREFETCHES = 4 };

/* In the order of enum perf_hw_cache_id. The first name is the usual one. */
static const struct cache {
	char names[4][16];
	uint8_t operations;
	uint32_t periods[2]; /* for accesses and for misses */
	char description[28];
} caches[] = {
	{{"L1-dcache", "l1-d", "l1d", "l1-data"},
         LOADS | STORES | PREFETCHES,
         {1000003, 100003},
         "level 1 data cache"},
	{{"L1-icache", "l1-i", "l1i", "l1-instruction"},
         LOADS | PREFETCHES,
         {1000003, 10007},
         "level 1 instruction cache"},
	{{"LLC"}, LOADS | STORES | PREFETCHES, {10007, 10007}, "last-level cache"},
	{{"dTLB", "d-tlb", "data-tlb"}, LOADS | STORES | PREFETCHES, {1000003, 10007}, "data TLB"},
	{{"iTLB", "i-tlb", "instruction-tlb"}, LOADS, {10007, 1009}, "instruction TLB"},
	{{"branch", "bpu", "btb", "bpc"}, LOADS, {1000003, 10007}, "branch predictor"},
	{{"node"}, LOADS | STORES | PREFETCHES, {10007, 10007}, "local memory node"},
};

/* In the orders of enum perf_hw_cache_op_id and perf_hw_cache_op_result_id. */
static const char operations[3][4][16] = {
	{"load", "loads", "read"}, {"store", "stores", "write"}, {"prefetch", "prefetches"}};
static const char results[2][4][16] = {{"refs", "reference", "ops", "access"}, {"misses", "miss"}};

bool event_fires_in_kernel(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_TRACEPOINT ||
	       (attr->type == PERF_TYPE_SOFTWARE &&
	        (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
	         attr->config == PERF_COUNT_SW_CPU_MIGRATIONS || attr->config == CGROUP_SWITCHES));
}

static int found(struct event_spec *spec, uint32_t type, uint64_t config, uint64_t period)
{
	spec->attr.type = type;
	spec->attr.config = config;
	spec->default_period = period;
	spec->any_core = perf_is_hardware(&spec->attr);
	if (!event_fires_in_kernel(&spec->attr))
		event_exclude_kernel(&spec->attr);
	return 0;
}

/* Takes one of `words`, and the dash after it, off the front of `*text`. */
static bool take_word(const char **text, const char words[4][16])
{
	for (int i = 0; i < 4 && words[i][0]; i++) {
		const char *rest = spelling_after(*text, words[i]);

		if (rest && (!*rest || (spelling_after(rest, "-") && rest[1]))) {
			*text = *rest ? rest + 1 : rest;
			return true;
		}
	}
	return false;
}

static void name_cache(char *name, size_t size, unsigned cache, unsigned operation, bool misses)
{
	text_format(name, size, "%s-%s%s", caches[cache].names[0], operations[operation][!misses],
	            misses ? "-misses" : "");
}

static int find_cache(const char *name, struct event_spec *spec)
{
	unsigned cache = 0, operation = 0;

	while (!take_word(&name, caches[cache].names))
		if (++cache == COUNT(caches))
			return -ESRCH;
	if (!*name)
		return -ESRCH;
	while (operation < COUNT(operations) && !take_word(&name, operations[operation]))
		operation++;
	operation %= COUNT(operations);

	bool misses = !take_word(&name, results[0]) && take_word(&name, results[1]);

	if (*name || !(caches[cache].operations >> operation & 1))
		return -ESRCH;
	name_cache(spec->name, sizeof(spec->name), cache, operation, misses);
	return found(spec, PERF_TYPE_HW_CACHE, cache | operation << 8 | (misses ? 0x10000 : 0),
	             caches[cache].periods[misses]);
}

static int find_raw(const char *name, struct event_spec *spec)
{
	uint64_t config;
	const char *end = text_lower(name[0]) == 'r' ? spelling_number(name + 1, 16, &config) : NULL;

	if (!end || *end)
		return -ESRCH;
	event_set_name(spec, name);
	return found(spec, PERF_TYPE_RAW, config, EVENT_USUAL_PERIOD);
}

int generic_find(const char *name, struct event_spec *spec)
{
	for (const struct generic *event = generics; event < generics + COUNT(generics); event++) {
		if (spelling_same(name, event->name) ||
		    (event->alias[0] && spelling_same(name, event->alias))) {
			memcpy(spec->name, event->name, sizeof(event->name));
			return found(spec, event->type, event->config, event->period);
		}
	}
	return find_cache(name, spec) == 0 ? 0 : find_raw(name, spec);
}

void generic_each(event_visitor *visit, void *context)
{
	for (const struct generic *event = generics; event < generics + COUNT(generics); event++) {
		enum event_kind kind = event->type == PERF_TYPE_SOFTWARE ? EVENT_SOFTWARE : EVENT_HARDWARE;

		visit(&(struct event_entry){kind, event->name, event->alias, event->description, NULL},
		      context);
	}
	for (unsigned i = 0; i < COUNT(caches) * COUNT(operations) * 2; i++) {
		unsigned cache = i / 2 / COUNT(operations), operation = i / 2 % COUNT(operations);
		char name[32], description[64];

		if (!(caches[cache].operations >> operation & 1))
			continue;
		name_cache(name, sizeof(name), cache, operation, i % 2);
		text_format(description, sizeof(description), "%s %s at the %s", i % 2 ? "Missed" : "All",
		            operations[operation][1], caches[cache].description);
		visit(&(struct event_entry){EVENT_CACHE, name, "", description, NULL}, context);
	}
}

static unsigned access_bits(const char *letters)
{
	unsigned bits = 0;

	for (; *letters; letters++) {
		char c = text_lower(*letters);

		if (c != 'r' && c != 'w' && c != 'x')
			return 0;
		bits |= c == 'r' ? HW_BREAKPOINT_R : c == 'w' ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
	}
	return bits;
}

int watchpoint_find(const char *text, struct event_spec *spec, struct why why)
{
	if (!spelling_after(text, "mem:"))
		return -ESRCH;

	uint64_t address, length = 0;
	const char *at = spelling_number(text + 4, 10, &address);

	if (at && *at == '/') {
		at = spelling_number(at + 1, 10, &length);
		if (at && length != 1 && length != 2 && length != 4 && length != 8)
			return refuse(why, EINVAL, "%s: a watchpoint covers 1, 2, 4 or 8 bytes", text);
	}

	unsigned access = !at ? 0 : !*at ? HW_BREAKPOINT_RW : *at == ':' ? access_bits(at + 1) : 0;

	if (!access)
		return refuse(
			why, EINVAL,
			"%s is not a watchpoint; write mem:ADDRESS[/LENGTH][:rwx], as in mem:0x601040/8:w",
			text);
	if ((access & HW_BREAKPOINT_X) && access != HW_BREAKPOINT_X)
		return refuse(why, EINVAL, "%s: x does not combine with r or w; use two watchpoints", text);
	event_set_name(spec, text);
	spec->attr.bp_type = access;
	spec->attr.bp_addr = address;
	spec->attr.bp_len = length ? length : access == HW_BREAKPOINT_X ? sizeof(long) : 4;
	return found(spec, PERF_TYPE_BREAKPOINT, 0, 1);
}
