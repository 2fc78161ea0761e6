/* The file that this process image is writing: it grows, hands out chunks, rotates and ends.
 * Signals must be blocked in all of these. */
#ifndef SELFPROF_DUMP_FILE_H
#define SELFPROF_DUMP_FILE_H

#include <limits.h>
#include <selfprof/dump.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/base/util.h"

/* The longest SELFPROF_OUTPUT, and a file's name. */
#define DUMP_PATH_MAX 1216

/* What a rotation could not do, because the folder was out of reach or took no new file. */
enum hindrance {
	HINDRANCE_NONE,
	HINDRANCE_NO_ROTATION,
	HINDRANCE_ONE_FILE, /* a flight recorder had to drop all that it held */
};

extern struct open_dump {
	/* The current dump's header. Rotation maps the next one at the same address, so it is always there.
	 */
	struct selfprof_dump_header *header;
	uint32_t generation; /* grows with each dump; whatever is defined in one is defined again in the next
	                      */
	uint64_t rotate_at;  /* UINT64_MAX for never */
	bool finished;
	enum hindrance hindrance;
	char folder[DUMP_PATH_MAX];
	char path[DUMP_PATH_MAX], previous_path[DUMP_PATH_MAX];
} dump;

struct extent;

struct chunk {
	struct selfprof_dump_chunk *header;
	struct extent *extent; /* the mapping that it lies in */
	uint64_t start_ns;     /* of its dump */
};

/* Zero is no limit. With either `keep`, this is a flight recorder, which deletes all but its last two dumps.
 */
struct dump_limits {
	uint64_t max_size, rotate_ns, keep_bytes, keep_ns;
	unsigned restaters; /* see dump_end_restating */
};

/* Makes an image's first dump in dump.folder. `model` has the run's fields. Returns 0 or a negative errno. */
int dump_open(const char *program, const struct selfprof_dump_header *model, struct dump_limits limits);

/* Exchanges a chunk, or an empty one, for a new one of at least `needed` bytes, header included. Fails when
 * there is no room, or when the dump of that generation has been succeeded. */
bool dump_renew_chunk(struct chunk *chunk, size_t needed, size_t wanted, uint32_t generation);
void dump_release_chunk(struct chunk *chunk);

/* Starts the next dump if it is time, and says whether this call did. */
bool dump_rotate(uint64_t now);

/* Where each new dump must first be told of the waits in progress or the blocks that are live, it neither
 * rotates nor fills until each of the restaters has called this, or a second has passed. Otherwise many
 * threads would fill a small dump with that alone, over and over.
 */
void dump_end_restating(uint32_t generation);

/* Makes a rotation due if the current one of a series of dumps has been removed. It looks only now and then.
 */
void dump_check_place(uint64_t now);

/* Makes sure of a descriptor for the file, ahead of a change that could keep us from opening it again. A
 * flight recorder needs two files, so its first rotation falls due, and the caller sees to that. */
void dump_pin(void);

/* The dump before this one, if it is kept, and this one. */
void dump_latest_paths(char paths[2][DUMP_PATH_MAX]);

/* Gives back the room that was not used. No chunk is handed out afterwards. */
void dump_close(void);

/* At the image's end: a dump that was deleted meanwhile is written again. */
void dump_put_back(void);

/* In a forked child: lets go of the parent's file without touching it. */
void dump_abandon(void);

#endif
