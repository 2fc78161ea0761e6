/* Keeps the header's totals current, seldom enough that threads do not contend for them. */
#include "sample/usage.h"

#include "base/process.h"

#define REFRESH_INTERVAL (40 * MILLISECOND)
/* To read the process's clock, the kernel visits every thread. */
#define LONGER_FOR_EACH_THREAD (100 * MICROSECOND)

static struct {
	struct lock lock;
	uint64_t cpu_ns, service_ns; /* as of the last update */
	uint64_t service_now_ns;
	uint64_t due_ns;
	unsigned changes;
	bool recording;
} __attribute__((aligned(64))) usage;

void usage_start(uint64_t now, uint64_t cpu_ns)
{
	usage = (__typeof__(usage)){
		.cpu_ns = cpu_ns, .due_ns = now + REFRESH_INTERVAL, .recording = usage_is_recording(now)};
}

void usage_update(uint64_t now)
{
	struct selfprof_dump_header *header = dump.header;

	store_relaxed(usage.due_ns, now + REFRESH_INTERVAL + threads_slot_count() * LONGER_FOR_EACH_THREAD);
	lock_take(&usage.lock);
	uint64_t service_ns = load_relaxed(usage.service_now_ns);
	uint64_t cpu_ns = most(excess(clock_read(CLOCK_PROCESS_CPUTIME_ID), service_ns), usage.cpu_ns);
	if (!load_relaxed(dump.finished)) {
		if (usage.recording)
			add_atomic(header->cpu_ns, cpu_ns - usage.cpu_ns);
		add_atomic(header->service_ns, service_ns - usage.service_ns);
		store_relaxed(header->last_ns, most(header->last_ns, now));
	}
	usage.cpu_ns = cpu_ns;
	usage.service_ns = service_ns;
	bool recording = usage_is_recording(now);
	store_relaxed(usage.changes, usage.changes + (recording != usage.recording));
	store_relaxed(usage.recording, recording);
	lock_release(&usage.lock);
}

void usage_refresh(uint64_t now, bool recording)
{
	if (unlikely(recording != load_relaxed(usage.recording) ||
	             (recording && now >= load_relaxed(usage.due_ns))))
		usage_update(now);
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
