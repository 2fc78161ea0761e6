/* Samples page faults into two small rings. The forward one keeps the first samples and reports the rest
 * as lost; the overwrite one keeps the last.
 *
 *   cc rings.c $(pkg-config --cflags --libs selfprof)
 */
#include <selfprof.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGES 4000

static char *memory;
static size_t page_size;

/* Stops at the first sample of a fault in `memory`. */
static int find_page(const struct selfprof_ring_record *record, void *page)
{
	size_t index = (record->address - (uintptr_t)memory) / page_size;

	if (record->type != PERF_RECORD_SAMPLE || index >= PAGES)
		return 0;
	*(long *)page = (long)index;
	return 1;
}

int main(void)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .period = 1, .ring_size = 4096,
	              .sample_type = PERF_SAMPLE_ADDR);
	struct selfprof_event_list *events =
		selfprof_event_list_open("page-faults,page-faults/overwrite/", &opts);

	if (!events) {
		fprintf(stderr, "%s\n", selfprof_event_error());
		return 1;
	}
	page_size = (size_t)getpagesize();
	memory = mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return 1;
	madvise(memory, PAGES * page_size, MADV_NOHUGEPAGE);

	selfprof_event_list_enable(events);
	for (size_t i = 0; i < PAGES; i++)
		memory[i * page_size] = 1;
	selfprof_event_list_disable(events);

	for (size_t i = 0; i < 2; i++) {
		struct selfprof_ring *ring = selfprof_event_ring(selfprof_event_list_at(events, i));
		long page = -1;

		selfprof_ring_read(ring, find_page, &page);
		printf("%s ring: begins at page %ld, %lu lost\n", i ? "overwrite" : "forward", page,
		       (unsigned long)selfprof_ring_lost(ring));
	}
	selfprof_event_list_close(events);
	return 0;
}
