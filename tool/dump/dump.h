/* Finds dump files and reads one into memory. Nothing in a file is trusted: what dump_read returns
 * is consistent, so every index in it is in range and every stack ends.
 *
 * Ids in the file are replaced by indexes into the arrays here. Strings end with NUL, are never
 * NULL, and are raw bytes from the profiled program.
 */
#ifndef SELFPROF_TOOL_DUMP_H
#define SELFPROF_TOOL_DUMP_H

#include <glib.h>
#include <selfprof/dump.h>
#include <stdbool.h>
#include <stdint.h>

#define DUMP_NONE UINT32_MAX

/* A dump past any of these is refused. */
#define DUMP_MAX_SIZE (UINT64_C(16) << 30)
#define DUMP_MAX_SEAL (UINT64_C(512) << 20)
#define DUMP_MAX_FRAMES (1u << 25)
#define DUMP_MAX_THREADS (1u << 23)
#define DUMP_MAX_LABELS (1u << 23)
#define DUMP_MAX_MODULES (1u << 20)
#define DUMP_MAX_SAMPLES (1u << 28)
#define DUMP_MAX_MARKS (1u << 25)
#define DUMP_MAX_READINGS (1u << 26)
#define DUMP_MAX_FILES 1000000

/* Notes past this many are ignored. */
#define DUMP_MAX_NOTES 1000

#define DUMP_ERROR g_quark_from_static_string("selfprof-dump")

enum dump_error {
	DUMP_ERROR_BAD,     /* not a dump, damaged, too new, too large or unreadable */
	DUMP_ERROR_MISSING, /* deleted since it was listed */
	DUMP_ERROR_UNBORN,  /* its writer has not finished the header yet */
};

struct dump_process {
	const char *program, *executable, *host, *directory, *kernel, *library_version;
	const char *arguments; /* each ends with NUL */
	size_t arguments_size;
	int64_t rank; /* or -1 */
	uint32_t uid;
	uint64_t start_cost_ns, children_before_ns;
};

struct dump_event {
	const char *name; /* NULL where the index is not defined, or the source or the unit is not known */
	enum selfprof_dump_unit unit;
	enum selfprof_dump_source source;
	unsigned flags; /* enum selfprof_dump_event_flag */
	uint64_t period;
	uint32_t clock; /* for the source WALL; else DUMP_NONE */
};

struct dump_counter {
	const char *name; /* NULL where the index is not defined */
	enum selfprof_dump_unit unit;
	unsigned flags;
	uint64_t interval_ns;
};

struct dump_module {
	const char *path;
	const uint8_t *build_id;
	size_t build_id_size;
	uint64_t bias, start, end, file_size, mtime_ns;
	uint64_t role; /* enum selfprof_module_role */
};

struct dump_function {
	const char *name, *file;
	uint32_t line;
};

/* No stack has a frame of an unknown kind: its callees and samples go to its caller. */
struct dump_frame {
	uint64_t offset;
	uint32_t caller;     /* DUMP_NONE at the root */
	uint32_t module;     /* DUMP_NONE outside any file, and unless it is native */
	uint32_t function;   /* DUMP_NONE if it is native, or has none */
	uint32_t depth : 20; /* 1 at the root; 0 where the frame or one of its callers is not in the file */
	uint32_t kind : 8;   /* enum selfprof_frame_kind */
	bool sampled : 1;    /* on the stack of some sample */
};

struct dump_thread {
	const char *name;
	uint32_t id; /* the same in all of an image's dumps */
	uint32_t tid;
	uint64_t start_ns;
	uint64_t named_ns; /* when it was last seen to have that name */
	uint64_t exit_ns;  /* 0 without an exit record */
	uint64_t cpu_ns;   /* from the exit record */
};

struct dump_labels {
	const char *pairs; /* key NUL value NUL, repeated */
	size_t size;
};

/* A wait that had not ended is here too, as a sample at header.last_ns. One that is SELFPROF_SAMPLE_UNSTATED
 * may reach back before the dump's start. */
struct dump_sample {
	uint64_t time_ns;
	uint64_t weight;
	uint32_t frame; /* the innermost, or DUMP_NONE */
	uint32_t thread;
	uint32_t labels;       /* or DUMP_NONE */
	uint32_t bits : 16;    /* SELFPROF_SAMPLE_* */
	uint32_t syscall : 11; /* number + 1, or 0 */
	uint32_t event : 5;
};

/* What a sample names besides its stack. Most name nothing, so these are kept apart, in the samples' order.
 */
struct dump_subject {
	uint64_t object, size; /* or 0 */
	uint32_t other_tid;    /* or 0 */
	uint32_t sample;
};

/* What the holder of a contended lock was doing. With a clock event, the sample's thread held it then. With
 * wall, `holder_tid` holds it from the sample's time on, and the sample has its state and stack. */
struct dump_hold {
	struct dump_sample sample;
	uint64_t lock, awaited; /* the second is one that the holder waits for, or 0 */
	uint32_t holder_tid;    /* or 0 */
};

struct dump_release {
	uint64_t time_ns, object;
	uint32_t event;
};

/* See SELFPROF_RECORD_RESIDENT. */
struct dump_resident {
	uint64_t time_ns, now, peak, files, profilers;
};

struct dump_mark {
	uint64_t time_ns;
	const char *name;
	uint32_t thread; /* or DUMP_NONE */
};

struct dump_reading {
	uint64_t time_ns, count, enabled_ns, running_ns;
	uint32_t counter;
};

struct dump {
	char *path;
	struct selfprof_dump_header header;
	uint64_t file_size;
	bool live; /* a writer holds its lock */

	/* What is wrong with the file, as a sentence without its path, or NULL. The rest is what is whole. */
	char *damage;
	bool corrupt; /* bytes were changed, not merely cut off: a caller should need persuading to go on */

	/* What is in the file and not known to this reader, each as a phrase: "records of type 200". */
	GPtrArray *unknowns;

	struct dump_process process;
	struct dump_event events[SELFPROF_DUMP_MAX_EVENTS];
	struct dump_counter counters[SELFPROF_DUMP_MAX_COUNTERS];
	struct dump_module *modules;
	struct dump_function *functions;
	struct dump_frame *frames;
	struct dump_thread *threads;
	struct dump_labels *labels;
	struct dump_sample *samples;
	struct dump_subject *subjects;
	struct dump_hold *holds;
	size_t hold_count;
	struct dump_release *releases;
	struct dump_resident *residents;
	size_t resident_count;
	struct dump_mark *marks;
	struct dump_mark *titles; /* of the process, so with no thread */
	size_t title_count;
	struct dump_reading *readings;
	const char **notes;
	const char **unreached; /* see SELFPROF_RECORD_UNREACHED */
	size_t unreached_count;
	size_t module_count, function_count, frame_count, thread_count, labels_count, sample_count,
		subject_count, release_count, mark_count, reading_count, note_count;

	uint8_t *seal; /* the bytes at header.seal_offset, unchecked, or NULL */
	size_t seal_size;

	GStringChunk *strings;
};

/* The paths of the dumps among `inputs`, a NULL-terminated list of files and folders, in a stable
 * order. With no inputs, those of the newest run in the current directory. Never empty: NULL with
 * an error instead. Copies of one dump are all listed; profile_load counts them once. */
GPtrArray *dump_find(const char *const *inputs, GError **error);

/* The folder of the newest run in the current directory, to be freed. */
char *dump_newest_run(GError **error);

/* Errors name the path. Never blocks on a FIFO or a device. */
struct dump *dump_read(const char *path, GError **error);

/* The same from an open regular file, which stays open. `path` is for messages. */
struct dump *dump_read_fd(int fd, const char *path, GError **error);

/* Reads and checks the header alone. `live` may be NULL. */
bool dump_read_header(const char *path, struct selfprof_dump_header *header, bool *live, GError **error);

void dump_free(struct dump *dump);

#endif
