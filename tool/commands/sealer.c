/* Writes the names of a dump's addresses into the dump. A seal goes after every byte in use, and the
 * header is pointed at it last, so an interruption at any moment leaves the dump as it was. */
#include "commands/sealer.h"

#include "base/cli.h"
#include "base/containers.h"
#include "common/dump/room.h"
#include "dump/dump.h"
#include "symbols/dump_names.h"
#include "symbols/seal.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SEAL_ALIGNMENT 16

enum turn {
	TURN_OURS,
	TURN_TAKEN,
	TURN_UNKNOWN, /* the file system has no such locks */
};

/* Sealers take turns by a record lock, since the flock is the writer's. On NFS the two kinds are one,
 * and the writer's, which covers the whole file, must not be waited for. */
static enum turn take_turn(int fd, bool wait)
{
	const struct flock lock = {
		.l_type = F_WRLCK, .l_start = offsetof(struct selfprof_dump_header, seal_offset), .l_len = 1};

	while (fcntl(fd, F_OFD_SETLK, &lock) != 0) {
		struct flock holder = lock;

		if ((errno != EAGAIN && errno != EACCES) || fcntl(fd, F_OFD_GETLK, &holder) != 0 ||
		    (holder.l_type != F_UNLCK && holder.l_len != lock.l_len))
			return TURN_UNKNOWN;
		if (!wait)
			return TURN_TAKEN;
		g_usleep(2000);
	}
	return TURN_OURS;
}

static bool is_running(const struct selfprof_dump_header *header, bool live)
{
	return live && (header->state == SELFPROF_DUMP_OPEN || header->state == SELFPROF_DUMP_EXECED);
}

static void add_lock_names(struct seal_builder *builder, struct dump_names *names, const struct dump *dump)
{
	g_autoptr(GHashTable) seen = index_map_new();

	for (size_t i = 0; i < dump->subject_count; i++) {
		const struct dump_subject *subject = &dump->subjects[i];
		struct symbols_module *module;
		uint64_t offset;

		if (dump->events[dump->samples[subject->sample].event].source != SELFPROF_SOURCE_WALL ||
		    index_map_get(seen, subject->object) != INDEX_MISSING)
			continue;
		index_map_put(seen, subject->object, 0);
		module = dump_names_module_at(names, subject->object, &offset);
		if (module)
			seal_builder_add(builder, symbols_module_key(module), offset,
			                 symbols_variable(module, offset));
	}
}

static GBytes *build_seal(struct symbols *symbols, const struct dump *dump)
{
	struct dump_names *names = dump_names_open(symbols, dump);
	struct seal_builder *builder = seal_builder_new();

	for (const struct dump_frame *frame = dump->frames; frame < dump->frames + dump->frame_count;
	     frame++) {
		struct symbols_module *module;
		bool timed = false;

		if (frame->sampled && frame->kind == SELFPROF_FRAME_KERNEL &&
		    (module = dump_names_kernel(names)))
			seal_builder_add(builder, symbols_module_key(module), frame->offset,
			                 symbols_lookup(module, frame->offset));
		if (!frame->sampled || frame->kind != SELFPROF_FRAME_NATIVE)
			continue;
		module = dump_names_module(names, frame);
		/* For folded code, this leaves in the caller's location which function it calls. */
		dump_names_find(names, frame, 0, &timed);
		seal_builder_add(builder, symbols_module_key(module), frame->offset,
		                 symbols_lookup(module, frame->offset));
	}
	add_lock_names(builder, names, dump);
	dump_names_close(names);
	return seal_builder_finish(builder);
}

/* Past the chunks, the old seal, and anything else that is not blank reserve: the header's word for
 * where the chunks end has no checksum. */
static uint64_t first_free_offset(int fd, const struct dump *dump)
{
	uint64_t used =
		MAX(dump->header.end_offset, dump->seal ? dump->header.seal_offset + dump->seal_size : 0);
	uint64_t end = dump->file_size;
	uint8_t block[65536];

	while (end > used) {
		size_t size = MIN(sizeof(block), end - used);

		if (pread(fd, block, size, end - size) != (ssize_t)size)
			break;
		for (; size && !block[size - 1]; size--)
			end--;
		if (size)
			break;
	}
	return (MAX(used, end) + SEAL_ALIGNMENT - 1) / SEAL_ALIGNMENT * SEAL_ALIGNMENT;
}

static bool write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(fd, (const char *)bytes + done, size - done, offset + done);

		if (written < 0 && errno != EINTR)
			return false;
		done += MAX(written, 0);
	}
	return true;
}

static bool store_seal(int fd, const struct dump *dump, GBytes *seal, enum turn turn, GError **error)
{
	size_t size;
	const void *bytes = g_bytes_get_data(seal, &size);
	uint64_t place[2] = {0, size};
	bool good;

	if (dump->seal && dump->seal_size == size && memcmp(dump->seal, bytes, size) == 0)
		return true;
	if (turn == TURN_OURS) {
		place[0] = first_free_offset(fd, dump);
		good = write_at(fd, bytes, size, place[0]);
	} else {
		/* With no lock, only appending keeps two sealers out of each other's bytes. */
		errno = ENOSPC;
		good = fcntl(fd, F_SETFL, O_APPEND) == 0 && write(fd, bytes, size) == (ssize_t)size &&
		       fcntl(fd, F_SETFL, 0) == 0;
		place[0] = lseek(fd, 0, SEEK_CUR) - size;
	}
	good = good && write_at(fd, place, sizeof(place), offsetof(struct selfprof_dump_header, seal_offset));
	if (!good)
		cli_set_error(error, "%s cannot be sealed: %s; it reads as before", dump->path,
		              g_strerror(errno));
	/* Gives back an abruptly ended dump's reserve, or what a failed write took. Failing to is harmless.
	 */
	if (turn == TURN_OURS && !(good && dump->live))
		(void)!ftruncate(fd, good ? place[0] + size : dump->file_size);
	return good;
}

static bool is_from_here(const struct dump *dump)
{
	struct utsname system;

	return uname(&system) != 0 || strcmp(system.nodename, dump->process.host) == 0;
}

static enum sealing seal_open_dump(struct symbols *symbols, int fd, const struct dump *dump, enum turn turn,
                                   GError **error)
{
	g_autoptr(GBytes) seal = NULL;

	if (is_running(&dump->header, dump->live))
		return SEALING_RUNNING;
	if (dump->corrupt || dump->file_size < dump->header.end_offset)
		cli_set_error(error, "%s %s, so it is left unsealed; copy it again", dump->path,
		              dump->damage ? dump->damage : "is cut short");
	else if (dump->seal && seal_check(dump->seal, dump->seal_size) == SEAL_NEWER)
		cli_set_error(error, "%s was sealed by a newer selfprof, so it is left as it is", dump->path);
	else if (!(seal = build_seal(symbols, dump)))
		cli_set_error(error, "%s has too many names to seal; SELFPROF_ROTATE splits a long run",
		              dump->path);
	return seal && store_seal(fd, dump, seal, turn, error) ? SEALING_DONE : SEALING_FAILED;
}

/* A dump that has gone is no error: a flight recorder deletes its old ones. */
static enum sealing unreadable(GError *cause, GError **error)
{
	if (g_error_matches(cause, DUMP_ERROR, DUMP_ERROR_MISSING)) {
		g_error_free(cause);
		return SEALING_DONE;
	}
	g_propagate_error(error, cause);
	return SEALING_FAILED;
}

enum sealing seal_dump(struct symbols *symbols, const char *path, bool hurried, GError **error)
{
	struct selfprof_dump_header header;
	enum sealing result = SEALING_DONE;
	GError *cause = NULL;
	struct dump *dump;
	enum turn turn;
	bool live;
	int fd;

	if (!dump_read_header(path, &header, &live, &cause))
		return unreadable(cause, error);
	if (is_running(&header, live))
		return SEALING_RUNNING;
	if (hurried && header.seal_size)
		return SEALING_DONE;
	fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 && errno == ENOENT)
		return SEALING_DONE;
	if (fd < 0) {
		cli_set_error(error, "%s cannot be sealed: %s; seal a copy that you can write to", path,
		              g_strerror(errno));
		return SEALING_FAILED;
	}
	turn = take_turn(fd, !hurried);
	dump = turn == TURN_TAKEN ? NULL : dump_read_fd(fd, path, &cause);
	if (cause)
		result = unreadable(cause, error);
	else if (dump && (!hurried || (is_from_here(dump) && disk_room(fd) >= dump->file_size)))
		result = seal_open_dump(symbols, fd, dump, turn, error);
	dump_free(dump);
	close(fd);
	return result;
}
