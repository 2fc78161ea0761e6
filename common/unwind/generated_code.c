/* Keeps the executable ranges of /proc/self/maps, and reads them again when an address is in none of them. */
#include "common/unwind/generated_code.h"

#include "common/base/descriptors.h"
#include "common/base/process.h"
#include "common/base/text.h"

#define MOST_RANGES 2048
#define PAGE_BITS 12
#define LENGTH_BITS 28
/* The file may be long, so the wait before it is read again is this many times what the reading took. */
#define PAUSE_FACTOR 100
#define LONGEST_PAUSE (5 * SECOND)

/* Each is one word, its first page above its number of pages, so that a reader needs no lock. One that
 * meets a rewriting may miss a range. */
BULKY static uint64_t ranges[MOST_RANGES];
static unsigned range_count;
static uint64_t next_reading_ns;

static bool is_listed(uintptr_t address)
{
	uint64_t page = address >> PAGE_BITS;
	unsigned at = 0;

	for (unsigned left = load_acquire(range_count), half; (half = left / 2); left -= half)
		at += load_relaxed(ranges[at + half]) >> LENGTH_BITS <= page ? half : 0;
	uint64_t range = load_relaxed(ranges[at]);
	return page - (range >> LENGTH_BITS) < range % (1 << LENGTH_BITS);
}

static bool take_range(const char *line, void *context)
{
	unsigned *count = context;
	uint64_t first = text_take_number(&line, 16) >> PAGE_BITS,
		 end = text_take_number(&line, 16) >> PAGE_BITS;

	while (*line == ' ')
		line++;
	if (line[0] && line[1] && line[2] == 'x' && !(first >> (64 - LENGTH_BITS)))
		store_relaxed(ranges[(*count)++],
		              first << LENGTH_BITS | least(end - first, (1 << LENGTH_BITS) - 1));
	return *count == MOST_RANGES;
}

enum code_answer generated_code_holds(uintptr_t address, bool may_ask)
{
	if (is_listed(address))
		return CODE_YES;
	if (!may_ask)
		return CODE_PERHAPS;
	uint64_t began = clock_now(), due = load_relaxed(next_reading_ns);
	if (began < due || !__atomic_compare_exchange_n(&next_reading_ns, &due, began + LONGEST_PAUSE, false,
	                                                __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		return CODE_PERHAPS;

	unsigned count = 0;
	uint64_t cpu_before = clock_read(thread_clock(0, CLOCK_EXACT));
	descriptors_read_lines("/proc/self/maps", take_range, &count);
	uint64_t spent = excess(clock_read(thread_clock(0, CLOCK_EXACT)), cpu_before);
	if (count)
		store_release(range_count, count);
	store_release(next_reading_ns, began + least(most(PAUSE_FACTOR * spent, MILLISECOND), LONGEST_PAUSE));
	return is_listed(address) ? CODE_YES : count && count < MOST_RANGES ? CODE_NO : CODE_PERHAPS;
}
