/* Each ring belongs to an idle event on this process, so it outlasts any of the threads that write to it. */
#include "outside/cpu_rings.h"
#include "base/cli.h"
#include "base/containers.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/event/names.h"
#include "common/event/perf.h"
#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LARGEST_RING (4 << 20)
#define SMALLEST_RING (128 << 10)
#define ALL_RINGS (256 << 20)
/* A ring holds this many samples or more, which is how long the recorder may be kept from running. */
#define SAMPLES_IN_RING 64
#define SMALLEST_STACK (8 << 10)
#define LARGEST_STACK 63488

#define FORMAT_LOST (1 << 4) /* PERF_FORMAT_LOST, of Linux 6.0 */

#define SOURCE_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)

struct cpu_ring {
	int cpu;
	struct perf_event_mmap_page *page;
	uint64_t head, tail;
	struct record_source next; /* of the record at the tail, if that is before the head */
};

struct cpu_rings {
	struct perf_event_attr attr;
	struct cpu_ring *rings;
	struct pollfd *owners;
	unsigned count;
	size_t size;
	int *events;
	size_t event_count;
	uint64_t unwrapped[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

static void close_rings(struct cpu_rings *rings)
{
	for (unsigned i = 0; i < rings->count; i++) {
		if (rings->rings[i].page)
			munmap(rings->rings[i].page, process.page_size + rings->size);
		close(rings->owners[i].fd);
	}
	rings->count = 0;
}

/* Returns 0 or an errno, which is ENOBUFS for want of locked memory. A CPU that is offline is left out. */
static int open_rings(struct cpu_rings *rings, int cpus)
{
	struct perf_event_attr owner = {.type = PERF_TYPE_SOFTWARE,
	                                .size = sizeof(owner),
	                                .config = PERF_COUNT_SW_DUMMY,
	                                .exclude_kernel = 1,
	                                .exclude_hv = 1,
	                                .use_clockid = 1,
	                                .clockid = CLOCK_MONOTONIC,
	                                .watermark = 1,
	                                .wakeup_watermark = rings->size / 4};

	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = perf_open(&owner, 0, cpu, -1, true);

		if (fd == -ENODEV && cpus > 1)
			continue;
		if (fd < 0)
			return -fd;
		rings->owners[rings->count] = (struct pollfd){fd, POLLIN, 0};
		rings->rings[rings->count] =
			(struct cpu_ring){cpu, .page = sys_map(NULL, process.page_size + rings->size,
		                                               PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)};
		if (!rings->rings[rings->count++].page)
			return ENOBUFS;
	}
	return rings->count ? 0 : ENODEV;
}

static void complete_attr(struct perf_event_attr *attr, size_t ring_size)
{
	struct utsname system;

	attr->sample_type |= SOURCE_FIELDS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
	                     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	/* Asked for its period, a software event that is no clock samples every occurrence. */
	if (!attr->freq)
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	attr->sample_regs_user = ARCH_PERF_REGISTERS;
	attr->sample_stack_user = CLAMP(ring_size / SAMPLES_IN_RING, SMALLEST_STACK, LARGEST_STACK);
	attr->read_format = PERF_FORMAT_TOTAL_TIME_RUNNING |
	                    (!uname(&system) && kernel_version(system.release) >= 600 ? FORMAT_LOST : 0);
	attr->exclude_callchain_user = attr->inherit = attr->disabled = attr->sample_id_all = 1;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

struct cpu_rings *cpu_rings_new(struct perf_event_attr attr, GError **error)
{
	struct cpu_rings *rings = g_new0(struct cpu_rings, 1);
	int cpus = (int)MAX(sysconf(_SC_NPROCESSORS_CONF), 1), problem;
	char why[384];

	rings->rings = g_new0(struct cpu_ring, cpus);
	rings->owners = g_new0(struct pollfd, cpus);
	for (rings->size = LARGEST_RING; rings->size * cpus > ALL_RINGS && rings->size > SMALLEST_RING;)
		rings->size /= 2;
	while ((problem = open_rings(rings, cpus)) == ENOBUFS && rings->size > SMALLEST_RING) {
		close_rings(rings);
		rings->size /= 2;
	}
	if (!problem) {
		rings->attr = attr;
		complete_attr(&rings->attr, rings->size);
		return rings;
	}
	event_explain(&attr, problem, why, sizeof(why));
	if (problem == ENOBUFS)
		cli_set_error(
			error,
			"there is too little locked memory for a ring of %d KiB on each CPU; raise ulimit -l, or end other recordings",
			SMALLEST_RING >> 10);
	else
		cli_set_error(error, "recording from outside needs perf events: %s", why);
	cpu_rings_free(rings);
	return NULL;
}

void cpu_rings_free(struct cpu_rings *rings)
{
	for (size_t i = 0; i < rings->event_count; i++)
		close(rings->events[i]);
	close_rings(rings);
	g_free(rings->events);
	g_free(rings->owners);
	g_free(rings->rings);
	g_free(rings);
}

unsigned cpu_rings_count(const struct cpu_rings *rings)
{
	return rings->count;
}

int cpu_rings_watch(struct cpu_rings *rings, pid_t tid, bool at_exec)
{
	struct perf_event_attr attr = rings->attr;

	attr.enable_on_exec = at_exec;
	for (unsigned i = 0; i < rings->count; i++) {
		int fd = perf_open(&attr, tid, rings->rings[i].cpu, -1, true);

		if (fd < 0)
			return -fd;
		ARRAY_ADD(rings->events, rings->event_count, fd);
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, rings->owners[i].fd) ||
		    (!at_exec && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)))
			return errno;
	}
	return 0;
}

void cpu_rings_stop(struct cpu_rings *rings)
{
	for (size_t i = 0; i < rings->event_count; i++)
		ioctl(rings->events[i], PERF_EVENT_IOC_DISABLE, 0);
}

struct ring_totals cpu_rings_totals(const struct cpu_rings *rings)
{
	struct ring_totals totals = {0};

	for (size_t i = 0; i < rings->event_count; i++) {
		uint64_t values[3] = {0};

		if (read(rings->events[i], values, sizeof(values)) > 0) {
			totals.run_ns += values[1];
			totals.lost += values[2];
		}
	}
	return totals;
}

void cpu_rings_wait(struct cpu_rings *rings, int milliseconds)
{
	poll(rings->owners, rings->count, milliseconds);
}

static const void *data_at(const struct cpu_rings *rings, const struct cpu_ring *ring, uint64_t at)
{
	return (const char *)ring->page + process.page_size + at % rings->size;
}

/* A sample begins with the three words, and any other record ends with them. */
static void look_ahead(const struct cpu_rings *rings, struct cpu_ring *ring)
{
	const struct perf_event_header *record = data_at(rings, ring, ring->tail);
	uint64_t words[3],
		at = ring->tail +
	             (record->type == PERF_RECORD_SAMPLE ? sizeof(*record) : record->size - sizeof(words));

	if (ring->tail == ring->head)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		words[i] = *(const uint64_t *)data_at(rings, ring, at + i * sizeof(*words));
	ring->next = (struct record_source){(uint32_t)words[0], words[0] >> 32, words[1], words[2],
	                                    ring - rings->rings};
}

static const struct perf_event_header *record_at_tail(struct cpu_rings *rings, const struct cpu_ring *ring)
{
	const struct perf_event_header *record = data_at(rings, ring, ring->tail);
	size_t before_end = rings->size - ring->tail % rings->size;

	if (record->size <= before_end)
		return record;
	memcpy(rings->unwrapped, record, before_end);
	memcpy((char *)rings->unwrapped + before_end, data_at(rings, ring, 0), record->size - before_end);
	return (const void *)rings->unwrapped;
}

void cpu_rings_drain(struct cpu_rings *rings, uint64_t until_ns, record_taker *take, void *context)
{
	for (struct cpu_ring *ring = rings->rings; ring < rings->rings + rings->count; ring++) {
		ring->head = load_acquire(ring->page->data_head);
		look_ahead(rings, ring);
	}
	for (;;) {
		struct cpu_ring *first = NULL;

		for (struct cpu_ring *ring = rings->rings; ring < rings->rings + rings->count; ring++)
			if (ring->tail != ring->head && (!first || ring->next.time_ns < first->next.time_ns))
				first = ring;
		if (!first || first->next.time_ns > until_ns)
			return;

		const struct perf_event_header *record = record_at_tail(rings, first);
		take(record, &first->next, context);
		first->tail += record->size;
		store_release(first->page->data_tail, first->tail);
		look_ahead(rings, first);
	}
}

struct ring_sample ring_sample_of(const struct cpu_rings *rings, const struct perf_event_header *record)
{
	const uint64_t *at = (const uint64_t *)(record + 1) + 3;
	struct ring_sample sample = {.period = rings->attr.freq ? *at++ : rings->attr.sample_period,
	                             .in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) !=
	                                          PERF_RECORD_MISC_USER};

	sample.chain_length = *at++;
	sample.chain = at;
	at += sample.chain_length;
	uint64_t abi = *at++;
	sample.registers = abi == PERF_SAMPLE_REGS_ABI_64 ? at : NULL;
	at += abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : ARCH_PERF_COUNT;
	uint64_t room = *at++;
	sample.stack = (const uint8_t *)at;
	sample.stack_size = room ? at[room / sizeof(*at)] : 0;
	return sample;
}
