/* The table of sources. */
#include "sources/registry.h"

#include "capture/usage.h"

/* Each has a NAME_source, and one that signals threads has a NAME_signals too. The tick comes first, because
 * a thread that has it can do without a perf event. */
#define SOURCES(SIGNALLING, SILENT) \
	SIGNALLING(tick) SIGNALLING(perf) SIGNALLING(kernel) SILENT(wall) SILENT(counters) SILENT(heap)

#define DECLARE_SOURCE(name) extern const struct source name##_source;
#define DECLARE_SIGNALS(name) extern const struct source_signals name##_signals;
#define LIST_SOURCE(name) &name##_source,
#define LIST_SIGNALS(name) &name##_signals,
#define LEAVE_OUT(name)

SOURCES(DECLARE_SOURCE, DECLARE_SOURCE)
SOURCES(DECLARE_SIGNALS, LEAVE_OUT)
/* libselfprof-heap.so has the real one. */
__attribute__((weak)) const struct source heap_source;
static const struct source *const sources[] = {SOURCES(LIST_SOURCE, LIST_SOURCE)};
static const struct source_signals *const signalling[] = {SOURCES(LIST_SIGNALS, LEAVE_OUT)};

#define CALL_EACH(member, ...)                         \
	for (size_t i = 0; i < COUNT_OF(sources); i++) \
		if (sources[i]->member)                \
	sources[i]->member(__VA_ARGS__)

bool sources_take_event(const struct event_spec *spec, bool only_clocks, enum log_level level)
{
	for (size_t i = 0; i < COUNT_OF(sources); i++)
		if (sources[i]->take_event && sources[i]->take_event(spec, only_clocks, level))
			return true;
	return false;
}

void sources_configure(void)
{
	CALL_EACH(configure);
}

void sources_review(enum log_level level)
{
	CALL_EACH(review, level);
}

void sources_open(enum log_level level)
{
	CALL_EACH(open, level);
}

void sources_begin(struct writer *writer)
{
	CALL_EACH(begin, writer);
}

void sources_flush(bool ends)
{
	struct writer spare = {0};
	uint64_t now = clock_now();

	CALL_EACH(flush, this_thread ? &this_thread->writer : &spare, now, ends);
	writer_release(&spare);
}

void sources_renew(void)
{
	CALL_EACH(renew);
}

void sources_after_fork(void)
{
	CALL_EACH(after_fork);
}

void sources_thread_begin(struct thread *thread, bool is_new)
{
	CALL_EACH(thread_begin, thread, is_new);
}

void sources_thread_end(struct thread *thread, uint64_t cpu_ns)
{
	CALL_EACH(thread_end, thread, cpu_ns);
}

void sources_summon(struct thread *thread)
{
	CALL_EACH(summon, thread);
}

void sources_revoke(struct thread *thread)
{
	CALL_EACH(revoke, thread);
}

bool sources_need_service(void)
{
	for (size_t i = 0; i < COUNT_OF(sources); i++)
		if (sources[i]->needs_service && sources[i]->needs_service())
			return true;
	return false;
}

uint64_t sources_serve(struct writer *writer, uint64_t now, bool first)
{
	uint64_t due = UINT64_MAX;

	for (size_t i = 0; i < COUNT_OF(sources); i++)
		if (sources[i]->needs_service && sources[i]->needs_service())
			due = least(due, sources[i]->serve(writer, now, first));
	return due;
}

void sources_update(struct thread *thread, bool recording, uint64_t now)
{
	for (size_t i = 0; i < COUNT_OF(signalling); i++)
		signalling[i]->update(thread, recording, now);
}

void sources_update_now(struct thread *thread)
{
	uint64_t now = clock_now();

	sources_update(thread, usage_is_recording(now), now);
}

bool sources_sent(const siginfo_t *info, bool shared)
{
	for (size_t i = 0; i < COUNT_OF(signalling); i++)
		if (signalling[i]->sent(info, shared))
			return true;
	return false;
}

int sources_collect(struct thread *thread, bool on_tick, uint64_t now, struct charge charges[MOST_CHARGES])
{
	int count = 0;

	for (size_t i = 0; i < COUNT_OF(signalling); i++)
		count += signalling[i]->collect(thread, on_tick, now, charges + count);
	return count;
}

void sources_close(struct thread *thread)
{
	for (size_t i = 0; i < COUNT_OF(signalling); i++)
		signalling[i]->close(thread);
}
