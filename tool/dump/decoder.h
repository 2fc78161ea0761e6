/* Between the reader's two halves: read.c finds the chunks, and decoder.c decodes what is in them. */
#ifndef SELFPROF_TOOL_DECODER_H
#define SELFPROF_TOOL_DECODER_H

#include "dump/dump.h"

struct open_wait {
	struct dump_sample sample;
	struct dump_subject subject;
};

struct decoder {
	struct dump *dump;
	GHashTable *frame_ids, *function_ids, *module_ids, *thread_ids,
		*label_ids;      /* id -> index, from the first mention */
	GHashTable *waiting;     /* thread index -> index in `waits` */
	struct open_wait *waits; /* each thread's latest WAITING record */
	size_t wait_count;
	uint64_t total_weight;
	bool unknown_events[SELFPROF_DUMP_MAX_EVENTS];
	bool unknown_types[UINT8_MAX + 1], unknown_frames;

	const char *exceeded; /* the limit that the dump is past, or NULL */
	size_t bad_chunks;
	size_t orphans; /* samples dropped because their stack or their event is not in the file */
};

void decoder_init(struct decoder *decoder, struct dump *dump);

/* Decodes one chunk's records. If `cut`, the last may be incomplete. */
void decoder_add_chunk(struct decoder *decoder, const uint8_t *records, size_t size, bool cut);

/* Adds a phrase to dump.unknowns, once. */
void dump_note_unknown(struct dump *dump, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Stores a sample, and its subject if that names anything. */
void dump_add_sample(struct dump *dump, struct dump_sample sample, struct dump_subject subject);

/* Makes the dump consistent, as dump.h promises. */
void decoder_finish(struct decoder *decoder);

void decoder_clear(struct decoder *decoder);

/* A frame's depth between its definition and decoder_finish. */
#define DEPTH_UNKNOWN ((1u << 20) - 1)

/* A frame's kind until decoder_finish takes it out of the stacks. */
#define FRAME_KIND_UNKNOWN UINT8_MAX

#endif
