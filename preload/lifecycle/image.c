/* What a new program and a forked child both do to begin a profile. */
#include "lifecycle/image.h"

#include <errno.h>

#include "capture/capture.h"
#include "capture/preamble.h"
#include "capture/usage.h"
#include "common/dump/folder.h"
#include "lifecycle/run.h"
#include "sources/registry.h"
#include "sources/service.h"

int image_cannot_write(int error)
{
	log_line(run.flags & RUN_NO_FOLDER ? LOG_INFO : LOG_WARN,
	         "cannot write a profile in %s: %s; set SELFPROF_OUTPUT to a folder that can take one",
	         dump.folder, error == -ENOSPC ? "its disk is nearly full" : text_error(error));
	run_set_flag(RUN_NO_FOLDER);
	return error;
}

struct image_origin image_origin_now(bool at_birth)
{
	return (struct image_origin){.cpu_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID), .at_birth = at_birth};
}

int image_open_dump(const struct image_origin *origin, enum selfprof_dump_control control)
{
	uint32_t flags = origin->flags | (settings.follow ? 0 : SELFPROF_DUMP_ALONE);
	struct selfprof_dump_header model = {
		.run_id = run.id,
		.run_start_ns = run.start_ns,
		.image_start_ns = clock_now(),
		.cpu_before_ns = origin->cpu_ns,
		.pid = process.pid,
		.ppid = sys(getppid),
		.flags = flags | (process.pid == run.first_pid ? SELFPROF_DUMP_FIRST : 0),
		.control = control,
		.from_ns = settings.delay ? run.start_ns + settings.delay : 0,
		.until_ns =
			settings.duration ? run.start_ns + settings.delay + settings.duration : UINT64_MAX,
	};
	const struct dump_limits limits = {settings.max_size, settings.rotate, settings.keep.bytes,
	                                   settings.keep.nanoseconds, events.restaters};
	bool inherits = run.joined || flags & SELFPROF_DUMP_FORKED;
	int error = inherits ? dump_open(preamble.program, &model, limits) : -ENOENT;

	if (error == -ENOENT) {
		int made = folder_make(dump.folder);

		error = made < 0 ? made : dump_open(preamble.program, &model, limits);
		if (error < 0 && made > 0)
			sys(unlinkat, AT_FDCWD, dump.folder, AT_REMOVEDIR);
	}
	/* Of the many processes that a full disk turns away, one speaks for all. */
	if ((error == -ENOSPC || error == -EDQUOT) && inherits && !folder_mark_full(dump.folder, run.id))
		run_set_flag(RUN_NO_FOLDER);
	if (error < 0)
		return image_cannot_write(error);
	usage_reset(model.image_start_ns, origin->cpu_ns);
	/* A shell that execs its last command hands on the time of all the earlier ones. */
	preamble.children_before_ns = inherits || run.flags & RUN_RECORDED ? 0 : usage_of_children();
	return 0;
}

void image_begin(const struct image_origin *origin, enum log_level level)
{
	struct writer spare = {0}, *writer = this_thread ? &this_thread->writer : &spare;

	sources_open(level);
	uint64_t ready_ns = usage_start();
	bool counts = origin->at_birth && usage_is_recording(dump.header->image_start_ns);
	preamble.start_cost_ns = counts ? most(excess(ready_ns, origin->cpu_ns), 1) : 0;
	preamble_write(writer);
	if (this_thread)
		capture_thread(writer, this_thread, clock_now());
	sources_begin(writer);
	writer_release(&spare);
	service_release();
}
