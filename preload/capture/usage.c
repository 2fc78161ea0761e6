/* Keeps the header's totals current, seldom enough that threads do not contend for them. */
#include "capture/usage.h"

#include <sys/resource.h>

#include "common/base/process.h"

#define REFRESH_INTERVAL (40 * MILLISECOND)
/* A process that ends with no exit record has used more than its dump says, by about this part at most. */
#define REFRESH_SHARE 50
/* To read the process's clock, the kernel visits every thread. */
#define LONGER_FOR_EACH_THREAD (100 * MICROSECOND)
/* A brief process is spared the call: its parent's counts take in its own. */
#define COUNTS_AFTER (100 * MILLISECOND)
/* Only a process that is killed loses by stale counts, and they visit every thread too. */
#define COUNTS_INTERVAL (250 * MILLISECOND)
#define COUNTS_LONGER_FOR_EACH_THREAD (2 * MILLISECOND)

static struct {
	struct lock lock;
	uint64_t cpu_ns, service_ns; /* as of the last update */
	uint64_t service_now_ns;
	uint64_t due_ns, counts_due_ns;
	unsigned changes;
	bool recording;
} __attribute__((aligned(64))) usage;

void usage_reset(uint64_t now, uint64_t cpu_ns)
{
	usage = (__typeof__(usage)){.cpu_ns = cpu_ns, .due_ns = now, .recording = usage_is_recording(now)};
}

uint64_t usage_start(void)
{
	return dump.header->process_cpu_ns = usage.cpu_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);
}

static struct rusage read_rusage(int who)
{
	struct rusage used = {0};

	sys(getrusage, who, &used);
	return used;
}

static uint64_t cpu_of(struct rusage used)
{
	return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * SECOND +
	       (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * MICROSECOND;
}

uint64_t usage_of_children(void)
{
	return cpu_of(read_rusage(RUSAGE_CHILDREN));
}

static void store_counts(struct selfprof_dump_header *header, uint64_t now)
{
	struct rusage children = read_rusage(RUSAGE_CHILDREN);

	usage.counts_due_ns = now + COUNTS_INTERVAL + threads_slot_count() * COUNTS_LONGER_FOR_EACH_THREAD;
	store_relaxed(header->children_cpu_ns, cpu_of(children));
	if (now < header->image_start_ns + COUNTS_AFTER)
		return;
	struct rusage own = read_rusage(RUSAGE_SELF);
	uint64_t preemptions = own.ru_nivcsw + children.ru_nivcsw;
	uint64_t faults = own.ru_minflt + own.ru_majflt + children.ru_minflt + children.ru_majflt;

	store_relaxed(header->preemptions, least(preemptions, UINT32_MAX));
	store_relaxed(header->page_faults, least(faults, UINT32_MAX));
}

static void update(uint64_t now, bool in_full)
{
	struct selfprof_dump_header *header = dump.header;
	uint64_t interval = least(load_relaxed(usage.cpu_ns) / REFRESH_SHARE, REFRESH_INTERVAL);

	store_relaxed(usage.due_ns, now + interval + threads_slot_count() * LONGER_FOR_EACH_THREAD);
	lock_take(&usage.lock);
	uint64_t service_ns = load_relaxed(usage.service_now_ns);
	uint64_t process_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t cpu_ns = most(excess(process_ns, service_ns), usage.cpu_ns);
	if (!load_relaxed(dump.finished)) {
		if (in_full || now >= usage.counts_due_ns)
			store_counts(header, now);
		if (usage.recording)
			add_atomic(header->cpu_ns, cpu_ns - usage.cpu_ns);
		add_atomic(header->service_ns, service_ns - usage.service_ns);
		store_relaxed(header->process_cpu_ns, process_ns);
		store_relaxed(header->last_ns, most(header->last_ns, now));
	}
	store_relaxed(usage.cpu_ns, cpu_ns);
	usage.service_ns = service_ns;
	bool recording = usage_is_recording(now);
	store_relaxed(usage.changes, usage.changes + (recording != usage.recording));
	store_relaxed(usage.recording, recording);
	lock_release(&usage.lock);
}

void usage_update(uint64_t now)
{
	update(now, true);
}

void usage_refresh(uint64_t now, bool recording)
{
	if (unlikely(recording != load_relaxed(usage.recording) ||
	             (recording && now >= load_relaxed(usage.due_ns)))) {
		update(now, false);
		dump_check_place(now);
	}
}

unsigned usage_changes(void)
{
	return load_relaxed(usage.changes);
}

void usage_flush(struct thread *thread)
{
	if (thread->handler_calls && !load_relaxed(dump.finished)) {
		add_atomic(dump.header->handler_ns, thread->handler_ns);
		add_atomic(dump.header->handler_calls, thread->handler_calls);
	}
	thread->handler_ns = thread->handler_calls = 0;
}

void usage_add_service(uint64_t cpu_ns)
{
	add_atomic(usage.service_now_ns, cpu_ns);
}
