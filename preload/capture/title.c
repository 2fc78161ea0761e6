/* Nothing announces a new title, so it is looked for. A long one runs on from the arguments into the
 * environment, which must stay out of the dump even if the title is half written or was never ended. */
#include "capture/title.h"

#include "common/base/process.h"
#include "common/unwind/memory.h"

#define LONGEST_TITLE 200
/* Fewer bytes than this may be the same as the environment's by chance. */
#define SHORTEST_REMNANT 3

static struct {
	uintptr_t address;
	size_t size, arguments_size;
	uint64_t recorded; /* a digest of the last title and of the dump that has it, so that no lock is
	                      needed */
	char original[LONGEST_TITLE];
} area;

static void take_if_adjacent(const char *text)
{
	if ((uintptr_t)text != area.address + area.size)
		return;
	do {
		if (area.size == LONGEST_TITLE)
			return;
		area.original[area.size++] = *text;
	} while (*text++);
}

void title_watch(int argc, char **argv, char **environment)
{
	area.address = argc > 0 ? (uintptr_t)argv[0] : 0;
	area.size = 0;
	for (int i = 0; i < argc && argv[i]; i++)
		take_if_adjacent(argv[i]);
	area.arguments_size = area.size;
	for (; environment && *environment && area.size < LONGEST_TITLE; environment++)
		take_if_adjacent(*environment);
}

static bool is_remnant(const char *text, size_t at)
{
	for (size_t i = at; i < least(at + SHORTEST_REMNANT, area.size); i++) {
		if (text[i] != area.original[i])
			return false;
		if (!text[i])
			break;
	}
	return true;
}

/* 0 for the program's name, or for what dirname or strtok leaves of it. */
static size_t title_length(const char *text)
{
	size_t length = 0;

	while (length < area.size && text[length] &&
	       (length < area.arguments_size || !is_remnant(text, length)))
		length++;
	while (length && text[length - 1] == ' ')
		length--;
	return memcmp(text, area.original, length) ? length : 0;
}

void title_record(struct writer *writer, uint64_t now)
{
	char text[LONGEST_TITLE];

	if (!area.size || !memory_copy(text, area.address, area.size))
		return;
	size_t length = title_length(text);
	if (!length)
		return;
	writer_follow(writer);
	uint64_t digest = mix((uint64_t)process.pid << 32 | writer->generation) ^
	                  selfprof_dump_checksum(SELFPROF_CHECKSUM_START, text, length);
	if (digest == load_relaxed(area.recorded) || !writer_reserve(writer, record_room(2, length)))
		return;
	record_begin(writer, SELFPROF_RECORD_TITLE);
	record_time(writer, now);
	record_bytes(writer, text, length);
	record_end(writer);
	store_relaxed(area.recorded, digest);
}
