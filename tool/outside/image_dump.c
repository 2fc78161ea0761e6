/* Records gather in a chunk in memory. A flush appends that to the file, and then rewrites the header. */
#include "outside/image_dump.h"
#include "base/containers.h"
#include "common/dump/definitions.h"
#include "common/dump/folder.h"
#include "common/dump/room.h"
#include "common/settings/output.h"
#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

#define CHUNK_SIZE (32 << 10)
/* No one record is larger, so the writer never asks the library's file for a chunk. */
#define RECORD_ROOM (12 << 10)
#define LONGEST_ARGUMENTS 2048
/* Beyond this many the ids are forgotten, which costs second definitions and keeps memory flat. */
#define MOST_IDS (1 << 16)

static struct writer writer_new(uint64_t start_ns)
{
	return (struct writer){.chunk = {.header = g_malloc(CHUNK_SIZE)},
	                       .capacity = CHUNK_SIZE - 2 * sizeof(struct selfprof_dump_chunk),
	                       .checksum = SELFPROF_CHECKSUM_START,
	                       .time = start_ns};
}

struct image_dump *image_dump_new(struct dump_plan *plan, pid_t pid, pid_t ppid, unsigned flags,
                                  uint64_t start_ns)
{
	struct image_dump *image = g_new0(struct image_dump, 1);

	*image = (struct image_dump){plan, plan->model, .writer = writer_new(start_ns),
	                             .ids = index_map_new()};
	image->identity.arguments = g_string_new(NULL);
	image->header.start_realtime_ns += start_ns - image->header.start_ns;
	image->header.image_start_ns = image->header.start_ns = image->header.last_ns = start_ns;
	image->header.pid = pid;
	image->header.ppid = ppid;
	image->header.flags |= flags;
	return image;
}

static void write_event(struct writer *writer, unsigned index, const char *name, uint64_t period,
                        bool is_timed, enum selfprof_dump_source source, unsigned flags)
{
	record_begin(writer, SELFPROF_RECORD_EVENT);
	record_number(writer, index);
	record_text(writer, name);
	record_number(writer, is_timed ? SELFPROF_UNIT_NANOSECONDS : SELFPROF_UNIT_COUNT);
	record_number(writer, period);
	record_number(writer, source);
	record_number(writer, source == SELFPROF_SOURCE_WALL);
	record_number(writer, flags);
	record_end(writer);
}

static void write_preamble(const struct image_dump *image, const char *program, struct writer *writer)
{
	const struct image_identity *identity = &image->identity;
	const struct dump_plan *plan = image->plan;
	struct utsname system = {0};

	uname(&system);
	record_begin(writer, SELFPROF_RECORD_PROCESS);
	record_text(writer, program);
	record_text(writer, identity->executable ? identity->executable : "");
	record_bytes(writer, identity->arguments->str, MIN(identity->arguments->len, LONGEST_ARGUMENTS));
	record_text(writer, system.nodename);
	record_text(writer, identity->directory ? identity->directory : "");
	record_number(writer, 0);
	record_number(writer, identity->uid);
	record_text(writer, system.release);
	record_text(writer, SELFPROF_VERSION);
	record_end(writer);
	if (plan->wall_period)
		write_event(writer, 0, "wall", plan->wall_period, true, SELFPROF_SOURCE_WALL, 0);
	write_event(writer, plan_sampled_event(plan), plan->event, plan->period, plan->is_clock,
	            SELFPROF_SOURCE_PERF, plan->has_kernel_frames ? SELFPROF_DUMP_EVENT_IN_KERNEL : 0);
	if (plan->has_kernel_frames)
		define_kernel(writer);
}

static enum selfprof_dump_stop append_chunk(struct image_dump *image, int fd, const struct writer *writer)
{
	struct selfprof_dump_chunk *chunk = writer->chunk.header;
	size_t size = round_up(sizeof(*chunk) + writer->used, 16);

	if (!writer->used)
		return SELFPROF_STOP_NONE;
	*chunk = (struct selfprof_dump_chunk){SELFPROF_CHUNK_MAGIC, size, writer->used, writer->checksum};
	memset((char *)(chunk + 1) + writer->used, 0, size - sizeof(*chunk) - writer->used);
	if (image->plan->max_size && image->header.end_offset + size > image->plan->max_size)
		return SELFPROF_STOP_MAX_SIZE;
	errno = ENOSPC;
	if (disk_room(fd) < size || pwrite(fd, chunk, size, (off_t)image->header.end_offset) != (ssize_t)size)
		return errno == EFBIG ? SELFPROF_STOP_FILE_LIMIT : SELFPROF_STOP_DISK_FULL;
	image->header.end_offset += size;
	return SELFPROF_STOP_NONE;
}

/* A process that execs itself finds the plain name taken. */
static int create(struct image_dump *image)
{
	struct writer preamble = writer_new(image->header.start_ns);
	char program[64];
	int fd = -1;

	output_program_name(program, sizeof(program), image->identity.program ? image->identity.program : "");
	folder_make(image->plan->folder);
	errno = EEXIST;
	for (int i = 1; fd < 0 && errno == EEXIST; i++) {
		g_autofree char *namesake = i > 1 ? g_strdup_printf("-%d", i) : g_strdup("");

		g_free(image->path);
		image->path = g_strdup_printf("%s/%s-%u%s" SELFPROF_DUMP_SUFFIX, image->plan->folder, program,
		                              image->header.pid, namesake);
		fd = open(image->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	}
	if (fd >= 0) {
		write_preamble(image, program, &preamble);
		image->header.stop = append_chunk(image, fd, &preamble);
	} else {
		image->plan->error = image->plan->error ? image->plan->error : errno;
		g_clear_pointer(&image->path, g_free);
	}
	g_free(preamble.chunk.header);
	return fd;
}

/* After one chunk is lost all are, since they may need what it defined. */
void image_dump_flush(struct image_dump *image)
{
	struct selfprof_dump_header *header = &image->header;
	struct writer *writer = &image->writer;
	int fd = image->path ? open(image->path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW) : create(image);

	if (!header->stop)
		header->stop = fd < 0 ? SELFPROF_STOP_NO_DESCRIPTOR : append_chunk(image, fd, writer);
	header->lost += header->stop ? image->unflushed_samples : 0;
	header->checksum = selfprof_dump_checksum(SELFPROF_CHECKSUM_START, header,
	                                          offsetof(struct selfprof_dump_header, checksum));
	if (fd >= 0) {
		if (pwrite(fd, header, sizeof(*header), 0) != sizeof(*header) && !image->plan->error)
			image->plan->error = errno;
		close(fd);
	}
	image->unflushed_samples = writer->used = writer->thread = 0;
	writer->checksum = SELFPROF_CHECKSUM_START;
	writer->time = header->start_ns;
}

void image_dump_free(struct image_dump *image)
{
	g_free(image->identity.program);
	g_free(image->identity.executable);
	g_free(image->identity.directory);
	g_string_free(image->identity.arguments, TRUE);
	g_hash_table_unref(image->ids);
	g_free(image->writer.chunk.header);
	g_free(image->path);
	g_free(image);
}

static struct writer *with_room(struct image_dump *image)
{
	if (image->writer.capacity - image->writer.used < RECORD_ROOM)
		image_dump_flush(image);
	return &image->writer;
}

static uint32_t remember(struct image_dump *image, uint64_t key, uint32_t id)
{
	if (g_hash_table_size(image->ids) == MOST_IDS)
		g_hash_table_remove_all(image->ids);
	return index_map_put(image->ids, key, id);
}

static uint64_t text_key(const char *text)
{
	return hash_bytes(text, strlen(text));
}

uint32_t image_dump_phase(struct image_dump *image, const char *name)
{
	uint32_t id = index_map_get(image->ids, text_key(name));
	struct script_function function = {.name_size = strlen(name)};
	struct writer *writer = with_room(image);

	if (id != INDEX_MISSING)
		return id;
	memcpy(function.text, name, function.name_size);
	define_function(writer, ++image->last_function, &function);
	record_begin(writer, SELFPROF_RECORD_FRAME);
	const uint64_t fields[] = {id = ++image->last_frame, image->last_frame,   0, 0,
	                           SELFPROF_FRAME_PHASE,     image->last_function};
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		record_number(writer, fields[i]);
	record_end(writer);
	return remember(image, text_key(name), id);
}

static uint32_t intern_function(struct image_dump *image, uint32_t serial)
{
	uint64_t key = mix(~script_frame(serial, 0));
	uint32_t id = index_map_get(image->ids, key);
	struct script_function function;

	if (id != INDEX_MISSING)
		return id;
	if (image->last_function + 1 >= SELFPROF_DUMP_MAX_FUNCTIONS || !functions_get(serial, &function))
		return 0;
	define_function(with_room(image), ++image->last_function, &function);
	return remember(image, key, image->last_function);
}

static void intern_module(struct image_dump *image, const struct foreign_space *space, unsigned index)
{
	struct module module = *foreign_space_module(space, index);
	const struct foreign_module *details = foreign_space_details(space, index);

	if (!index && foreign_space_jitdump(space) && !image->has_jitdump)
		image->has_jitdump = define_module(
			with_room(image),
			&(struct module){.id = UINT32_MAX - 1, .path = foreign_space_jitdump(space)},
			(struct file_stamp){0}, SELFPROF_MODULE_JITDUMP);
	if (!index || index_map_get(image->ids, module.id) != INDEX_MISSING)
		return;
	module.path = details->path;
	define_module(with_room(image), &module,
	              module.build_id_size ? (struct file_stamp){0} : details->stamp, SELFPROF_MODULE_LOADED);
	remember(image, module.id, 0);
}

uint32_t image_dump_stack(struct image_dump *image, const struct foreign_space *space,
                          const struct walk *walk, uint32_t caller)
{
	for (unsigned i = walk->count; i--;) {
		walk_frame frame = walk->frames[i];
		unsigned index = is_script_frame(frame) ? 0 : walk_frame_module(frame);
		const struct module *module = foreign_space_module(space, index);
		uint64_t key = mix(mix(index_pair(caller, module->id) + 1) ^
		                   (index ? walk_frame_address(frame) : frame));
		uint32_t id = index_map_get(image->ids, key), function = 0;

		if (id == INDEX_MISSING) {
			if (is_script_frame(frame))
				function = intern_function(image, script_frame_serial(frame));
			else
				intern_module(image, space, index);
			id = remember(image, key, ++image->last_frame);
			define_frame(with_room(image), id, caller, frame, module, function);
		}
		caller = id;
	}
	return caller;
}

void image_dump_thread(struct image_dump *image, uint32_t id, pid_t tid, uint64_t start_ns, uint64_t now,
                       const char *name)
{
	struct writer *writer = with_room(image);

	record_begin(writer, SELFPROF_RECORD_THREAD);
	record_number(writer, writer->thread = id);
	record_number(writer, tid);
	record_time(writer, now);
	record_number(writer, subtract_or_zero(now, start_ns));
	record_text(writer, name);
	record_end(writer);
}

static struct writer *about_thread(struct image_dump *image, uint32_t id)
{
	struct writer *writer = with_room(image);

	if (writer->thread != id) {
		record_begin(writer, SELFPROF_RECORD_THREAD_SWITCH);
		record_number(writer, writer->thread = id);
		record_end(writer);
	}
	return writer;
}

void image_dump_thread_exit(struct image_dump *image, uint32_t id, uint64_t now, uint64_t cpu_ns)
{
	struct writer *writer = about_thread(image, id);

	record_begin(writer, SELFPROF_RECORD_THREAD_EXIT);
	record_time(writer, now);
	record_number(writer, cpu_ns);
	record_end(writer);
}

void image_dump_sample(struct image_dump *image, const struct outside_sample *sample)
{
	struct writer *writer = about_thread(image, sample->thread);

	record_begin(writer, SELFPROF_RECORD_SAMPLE);
	record_time(writer, sample->time_ns);
	record_number(writer, sample->event);
	record_number(writer, sample->bits);
	record_number(writer, sample->frame);
	record_number(writer, sample->weight);
	if (sample->call) {
		record_number(writer, 0);
		record_number(writer, sample->call);
	}
	record_end(writer);
	image->samples++;
	image->unflushed_samples++;
}

void image_dump_note(struct image_dump *image, const char *sentence)
{
	struct writer *writer = with_room(image);

	if (index_map_get(image->ids, text_key(sentence)) != INDEX_MISSING)
		return;
	remember(image, text_key(sentence), 0);
	record_begin(writer, SELFPROF_RECORD_NOTE);
	record_text(writer, sentence);
	record_end(writer);
}
