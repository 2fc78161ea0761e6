/* Between the reader's two halves: read.c finds the chunks, and records.c decodes what is in them. */
#ifndef SELFPROF_TOOL_DECODER_H
#define SELFPROF_TOOL_DECODER_H

#include "dump/dump.h"

struct decoder {
	struct dump *dump;
	GHashTable *frame_ids, *module_ids, *thread_ids, *label_ids; /* id -> index, from the first mention */
	GHashTable *waiting;                                         /* thread index -> index in `waits` */
	struct dump_sample *waits;                                   /* each thread's latest WAITING record */
	size_t wait_count;
	uint64_t total_weight;

	const char *exceeded; /* the limit that the dump is past, or NULL */
	size_t bad_chunks;
	size_t orphans; /* samples dropped because their stack or their event is not in the file */
};

void decoder_init(struct decoder *decoder, struct dump *dump);

/* Decodes one chunk's records. If `cut`, the last may be incomplete. */
void decoder_add_chunk(struct decoder *decoder, const uint8_t *records, size_t size, bool cut);

/* Makes the dump consistent, as dump.h promises. */
void decoder_finish(struct decoder *decoder);

void decoder_clear(struct decoder *decoder);

/* A frame's depth between its definition and decoder_finish. */
#define DEPTH_UNKNOWN UINT32_MAX

#endif
