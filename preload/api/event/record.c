/* Picks the fields out of the kernel's records, whose layouts are in <linux/perf_event.h>. */
#include <string.h>

#include "api/event/ring_internal.h"

/* Reading past the end gives zeros. */
struct words {
	const uint64_t *at, *end;
};

static uint64_t take(struct words *words)
{
	return words->at < words->end ? *words->at++ : 0;
}

static uint64_t take_if(struct words *words, uint64_t present)
{
	return present ? take(words) : 0;
}

/* Both of our CPUs are little-endian. */
static void take_pair(struct words *words, pid_t *first, pid_t *second)
{
	uint64_t pair = take(words);

	*first = (pid_t)(uint32_t)pair;
	*second = (pid_t)(pair >> 32);
}

static void skip(struct words *words, uint64_t count)
{
	words->at += count < (uint64_t)(words->end - words->at) ? count : (uint64_t)(words->end - words->at);
}

static void parse_sample(const struct ring_writer *writer, struct words words,
                         struct selfprof_ring_record *record)
{
	uint64_t type = writer->sample_type;

	skip(&words, 1);
	record->ip = take_if(&words, type & PERF_SAMPLE_IP);
	take_pair(&words, &record->pid, &record->tid);
	record->time = take(&words);
	record->address = take_if(&words, type & PERF_SAMPLE_ADDR);
	skip(&words, !!(type & PERF_SAMPLE_ID) + !!(type & PERF_SAMPLE_STREAM_ID));
	if (type & PERF_SAMPLE_CPU)
		record->cpu = (int)(uint32_t)take(&words);
	record->period = type & PERF_SAMPLE_PERIOD ? take(&words) : writer->event ? writer->slot->period : 0;
	if (type & PERF_SAMPLE_READ)
		skip(&words, writer->read_format & FORMAT_LOST ? 4 : 3);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		uint64_t length = take(&words);

		record->callchain = words.at;
		skip(&words, length);
		record->callchain_length = (size_t)(words.at - record->callchain);
	}
	if ((type & PERF_SAMPLE_RAW) && words.at < words.end) {
		size_t size = (uint32_t)*words.at,
		       room = (size_t)(words.end - words.at) * sizeof(uint64_t) - sizeof(uint32_t);

		record->raw = (const char *)words.at + sizeof(uint32_t);
		record->raw_size = size < room ? size : room;
	}
}

/* Every other record ends with its task, time and ids. */
static void parse_trailer(const struct ring_writer *writer, struct words words,
                          struct selfprof_ring_record *record)
{
	uint64_t type = writer->sample_type;
	long ids = !!(type & PERF_SAMPLE_ID) + !!(type & PERF_SAMPLE_STREAM_ID),
	     length = 3 + ids + !!(type & PERF_SAMPLE_CPU);

	if (words.end - words.at < length)
		return;
	words.at = words.end - length;
	take_pair(&words, &record->pid, &record->tid);
	record->time = take(&words);
	skip(&words, (uint64_t)ids);
	if (type & PERF_SAMPLE_CPU)
		record->cpu = (int)(uint32_t)take(&words);
}

static void parse_body(struct words words, struct selfprof_ring_record *record)
{
	switch (record->type) {
	case PERF_RECORD_LOST:
		skip(&words, 1);
		record->lost = take(&words);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		take_pair(&words, &record->pid, &record->ppid);
		take_pair(&words, &record->tid, &record->ptid);
		break;
	case PERF_RECORD_COMM:
		take_pair(&words, &record->pid, &record->tid);
		record->comm = memchr(words.at, 0, (size_t)(words.end - words.at) * sizeof(uint64_t))
		                       ? (const char *)words.at
		                       : "";
		break;
	default:
		break;
	}
}

void record_parse(const struct buffer *buffer, const struct perf_event_header *header,
                  struct selfprof_ring_record *record)
{
	struct words words = {(const uint64_t *)header + 1,
	                      (const uint64_t *)header + header->size / sizeof(uint64_t)};
	bool sample = header->type == PERF_RECORD_SAMPLE;
	uint64_t id = words.at == words.end ? 0 : sample ? words.at[0] : words.end[-1];

	*record = (struct selfprof_ring_record){
		.header = header, .type = header->type, .cpu = buffer->target.cpu};
	for (const struct ring_writer *writer = buffer->writers;
	     writer < buffer->writers + buffer->writer_count; writer++) {
		if (writer->id != id)
			continue;
		record->event = writer->event;
		(sample ? parse_sample : parse_trailer)(writer, words, record);
		break;
	}
	parse_body(words, record);
}
