/* Checks a dump's header and walks its chunks. The file is read, never mapped: its writer may still
 * be extending it, and anyone may truncate it. */
#include "base/containers.h"
#include "dump/decoder.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
G_STATIC_ASSERT(sizeof(struct selfprof_dump_header) == 256);

enum {
	CHUNK_ALIGNMENT = 16,
	WINDOW_SIZE = 4 * SELFPROF_DUMP_MAX_CHUNK,
	LONGEST_GAP = 16 << 20, /* after this much with no chunk in it, there are no more */
	LIVE_RETRIES = 5,
};

/* The part of the file that is in memory. */
struct window {
	int fd;
	int error;
	uint64_t offset;
	size_t size;
	uint8_t bytes[WINDOW_SIZE];
};

static bool G_GNUC_PRINTF(4, 5)
	refuse(GError **error, enum dump_error code, const char *path, const char *format, ...)
{
	g_autofree char *cause = NULL;
	va_list arguments;

	va_start(arguments, format);
	cause = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_set_error(error, DUMP_ERROR, code, "%s %s", path, cause);
	return false;
}

/* Fewer bytes than asked for means the file's end, or an error in *cause. */
static size_t read_at(int fd, void *buffer, size_t size, uint64_t offset, int *cause)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = pread(fd, (char *)buffer + done, size - done, offset + done);

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			*cause = errno;
		if (got <= 0)
			break;
		done += got;
	}
	return done;
}

static bool is_zero(const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (((const uint8_t *)bytes)[i])
			return false;
	return true;
}

static bool is_locked(int fd)
{
	if (flock(fd, LOCK_SH | LOCK_NB))
		return errno == EWOULDBLOCK;
	flock(fd, LOCK_UN);
	return false;
}

static bool check_header(const struct selfprof_dump_header *header, size_t size, const char *path,
                         GError **error)
{
	const enum dump_error bad = DUMP_ERROR_BAD;

	if (!size)
		return refuse(error, DUMP_ERROR_UNBORN, path, "is empty: nothing was recorded in it");
	if (size >= sizeof(header->magic) && is_zero(header->magic, sizeof(header->magic)))
		return refuse(error, DUMP_ERROR_UNBORN, path, "has no header: nothing was recorded in it");
	if (!memcmp(header->magic, "PERFILE2", 8) || !memcmp(header->magic, "2ELIFREP", 8))
		return refuse(
			error, bad, path,
			"is a perf.data file, not a selfprof dump; read it with `perf report`, or record again with `selfprof record`");
	if (!memcmp(header->magic, "\177ELF", 4))
		return refuse(error, bad, path,
		              "is a program, not a selfprof dump; to profile it, use `selfprof record`");
	if (memcmp(header->magic, SELFPROF_DUMP_MAGIC, MIN(size, sizeof(header->magic))) != 0)
		return refuse(error, bad, path,
		              "is not a selfprof dump; name a run's folder or a *.sprof file");
	if (header->version > SELFPROF_DUMP_VERSION)
		return refuse(error, bad, path,
		              "has format version %" PRIu32
		              ", and this selfprof reads up to version %d; use a newer selfprof",
		              header->version, SELFPROF_DUMP_VERSION);
	if (size < sizeof(*header))
		return refuse(error, bad, path, "is cut short within its header; copy it again");
	if (header->checksum != selfprof_dump_checksum(SELFPROF_CHECKSUM_START, header,
	                                               offsetof(struct selfprof_dump_header, checksum)) ||
	    !header->version || header->header_size < sizeof(*header) ||
	    header->header_size % CHUNK_ALIGNMENT ||
	    header->state > (header->version == 1 ? SELFPROF_DUMP_SNAPSHOT : UINT8_MAX) ||
	    header->end_offset < header->header_size ||
	    (header->start_ns | header->last_ns | header->cpu_ns | header->handler_ns | header->service_ns |
	     header->handler_calls | header->lost | header->start_realtime_ns | header->process_cpu_ns |
	     header->children_cpu_ns | header->reaped_ns | header->reaped_user_ns |
	     header->reaped_system_ns) >>
	            62)
		return refuse(error, bad, path,
		              "is damaged: its header fails its check; copy or record it again");
	return true;
}

static bool read_header(int fd, const char *path, struct selfprof_dump_header *header, bool *live,
                        GError **error)
{
	int cause = 0;
	size_t size;

	memset(header, 0, sizeof(*header));
	size = read_at(fd, header, sizeof(*header), 0, &cause);
	if (cause)
		return refuse(error, DUMP_ERROR_BAD, path, "cannot be read: %s", g_strerror(cause));
	if (!check_header(header, size, path, error))
		return false;
	if (!live)
		return true;

	/* The lock is tried only once there is a header, or the attempt could deny it to the writer. The
	 * header is then read again, so that an exit in between is not taken for an abrupt end. */
	*live = is_locked(fd);
	return read_header(fd, path, header, NULL, error);
}

static int open_regular(const char *path, GError **error)
{
	struct stat status;
	int fd, cause;

	/* Opening a device can itself have effects, so look first; then again, at what was opened. */
	if (!stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
		refuse(error, DUMP_ERROR_BAD, path, "is not a regular file; save the dump to one first");
		return -1;
	}
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	cause = errno;
	if (fd < 0)
		refuse(error, cause == ENOENT ? DUMP_ERROR_MISSING : DUMP_ERROR_BAD, path,
		       "cannot be opened: %s%s", g_strerror(cause),
		       cause == EACCES ? "; a dump is private to the user who recorded it" : "");
	return fd;
}

bool dump_read_header(const char *path, struct selfprof_dump_header *header, bool *live, GError **error)
{
	int fd = open_regular(path, error);
	bool good = fd >= 0 && read_header(fd, path, header, live, error);

	if (fd >= 0)
		close(fd);
	return good;
}

/* The bytes at `offset`: a whole chunk's worth, unless the file ends first. */
static const uint8_t *window_at(struct window *window, uint64_t offset, size_t *available)
{
	uint64_t end = window->offset + window->size;

	if (offset >= end || (window->size == WINDOW_SIZE && offset + SELFPROF_DUMP_MAX_CHUNK > end)) {
		window->offset = offset;
		window->size = read_at(window->fd, window->bytes, WINDOW_SIZE, offset, &window->error);
	}
	*available = window->offset + window->size - offset;
	return window->bytes + (offset - window->offset);
}

enum chunk_kind { CHUNK_WHOLE, CHUNK_CUT, CHUNK_ABSENT, CHUNK_BAD };

static enum chunk_kind classify(const uint8_t *bytes, size_t available, struct selfprof_dump_chunk *chunk)
{
	memset(chunk, 0, sizeof(*chunk));
	if (available < sizeof(*chunk))
		return CHUNK_CUT;
	memcpy(chunk, bytes, sizeof(*chunk));

	/* A writer may have claimed this space and not yet, or never, have finished the header. */
	if (!chunk->used && (!chunk->magic || (chunk->magic == SELFPROF_CHUNK_MAGIC && !chunk->size)))
		return CHUNK_ABSENT;
	if (chunk->magic != SELFPROF_CHUNK_MAGIC || chunk->size < sizeof(*chunk) ||
	    chunk->size % CHUNK_ALIGNMENT || chunk->size > SELFPROF_DUMP_MAX_CHUNK ||
	    chunk->used > chunk->size - sizeof(*chunk))
		return CHUNK_BAD;
	if (chunk->used > available - sizeof(*chunk))
		return CHUNK_CUT;
	if (chunk->used && chunk->checksum != selfprof_dump_checksum(SELFPROF_CHECKSUM_START,
	                                                             bytes + sizeof(*chunk), chunk->used))
		return CHUNK_BAD;
	return CHUNK_WHOLE;
}

/* Returns whether the file ended before its chunks did. */
static bool walk_chunks(struct decoder *decoder, struct window *window)
{
	const struct dump *dump = decoder->dump;
	uint64_t offset = dump->header.header_size, last_good = offset;
	bool searching = false;
	int retries = 0;

	while (offset < dump->header.end_offset && !decoder->exceeded) {
		struct selfprof_dump_chunk chunk;
		size_t available;
		const uint8_t *bytes = window_at(window, offset, &available);
		enum chunk_kind kind = classify(bytes, available, &chunk);

		if (kind == CHUNK_WHOLE) {
			decoder_add_chunk(decoder, bytes + sizeof(chunk), chunk.used, false);
			last_good = offset += chunk.size;
			searching = false;
			retries = 0;
		} else if (kind == CHUNK_CUT) {
			if (chunk.used && !searching)
				decoder_add_chunk(decoder, bytes + sizeof(chunk), available - sizeof(chunk),
				                  true);
			return true;
		} else if (kind == CHUNK_BAD && dump->live && !searching && retries++ < LIVE_RETRIES) {
			window->size = 0; /* a read is not atomic against the writer's stores */
		} else if (offset - last_good > LONGEST_GAP) {
			decoder->bad_chunks += !searching;
			return false;
		} else {
			/* In a live dump, space that was blank a moment ago may have records in it by now. */
			decoder->bad_chunks += kind == CHUNK_BAD && !searching;
			searching |= kind == CHUNK_BAD || dump->live;
			offset += CHUNK_ALIGNMENT;
		}
	}
	return false;
}

/* Returns false if the seal is not all there. */
static bool read_seal(struct dump *dump, int fd)
{
	uint64_t offset = dump->header.seal_offset, size = dump->header.seal_size;
	int cause = 0;

	if (!offset || !size)
		return true;
	if (size > DUMP_MAX_SEAL || offset > dump->file_size || size > dump->file_size - offset)
		return false;
	dump->seal = g_malloc(size);
	dump->seal_size = read_at(fd, dump->seal, size, offset, &cause);
	return dump->seal_size == size;
}

static void describe_damage(struct dump *dump, const struct decoder *decoder, bool cut, bool seal_cut)
{
	bool unfinished =
		dump->header.state == SELFPROF_DUMP_OPEN || dump->header.state == SELFPROF_DUMP_SNAPSHOT;

	dump->corrupt = decoder->bad_chunks;
	if (dump->corrupt)
		dump->damage = g_strdup_printf("is damaged in %zu place%s", decoder->bad_chunks,
		                               decoder->bad_chunks == 1 ? "" : "s");
	else if (cut && !dump->live)
		dump->damage = g_strdup_printf("is cut short, at %" PRIu64 " of %" PRIu64 " bytes",
		                               dump->file_size, dump->header.end_offset);
	else if (seal_cut)
		dump->damage = g_strdup("is cut short within the names that were sealed into it");
	else if (decoder->orphans && !unfinished)
		dump->damage = g_strdup_printf("lacks the stacks of %zu of its samples", decoder->orphans);
}

static bool read_body(struct dump *dump, int fd, GError **error)
{
	g_autofree struct window *window = g_new(struct window, 1);
	struct decoder decoder;
	bool cut;

	window->fd = fd;
	window->offset = window->size = window->error = 0;
	decoder_init(&decoder, dump);
	cut = walk_chunks(&decoder, window);
	if (!decoder.exceeded)
		decoder_finish(&decoder);
	decoder_clear(&decoder);
	if (window->error)
		return refuse(error, DUMP_ERROR_BAD, dump->path, "cannot be read: %s",
		              g_strerror(window->error));
	if (decoder.exceeded)
		return refuse(error, DUMP_ERROR_BAD, dump->path,
		              "is past the limit on %s in one dump; SELFPROF_ROTATE splits a long run",
		              decoder.exceeded);
	describe_damage(dump, &decoder, cut, !read_seal(dump, fd));
	return true;
}

struct dump *dump_read_fd(int fd, const char *path, GError **error)
{
	struct dump *dump = g_new0(struct dump, 1);
	struct stat status;
	bool good;

	dump->path = g_strdup(path);
	dump->strings = g_string_chunk_new(4096);
	dump->unknowns = g_ptr_array_new_with_free_func(g_free);
	good = read_header(fd, path, &dump->header, &dump->live, error);
	if (good && (fstat(fd, &status) || !S_ISREG(status.st_mode)))
		good = refuse(error, DUMP_ERROR_BAD, path, "is not a regular file");
	else if (good && (dump->file_size = status.st_size) > DUMP_MAX_SIZE)
		good = refuse(error, DUMP_ERROR_BAD, path,
		              "is past the limit of %" PRIu64
		              " GiB for one dump; SELFPROF_ROTATE splits a long run",
		              DUMP_MAX_SIZE >> 30);
	if (good && read_body(dump, fd, error))
		return dump;
	dump_free(dump);
	return NULL;
}

struct dump *dump_read(const char *path, GError **error)
{
	int fd = open_regular(path, error);
	struct dump *dump = fd >= 0 ? dump_read_fd(fd, path, error) : NULL;

	if (fd >= 0)
		close(fd);
	return dump;
}

void dump_free(struct dump *dump)
{
	if (!dump)
		return;
	g_free(dump->path);
	g_free(dump->damage);
	g_free(dump->modules);
	g_ptr_array_unref(dump->unknowns);
	g_free(dump->functions);
	g_free(dump->frames);
	g_free(dump->threads);
	g_free(dump->labels);
	g_free(dump->samples);
	g_free(dump->subjects);
	g_free(dump->holds);
	g_free(dump->releases);
	g_free(dump->residents);
	g_free(dump->unreached);
	g_free(dump->marks);
	g_free(dump->titles);
	g_free(dump->readings);
	g_free((void *)dump->notes);
	g_free(dump->seal);
	g_string_chunk_free(dump->strings);
	g_free(dump);
}
