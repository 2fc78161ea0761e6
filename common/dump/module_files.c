/* A file that has gone or changed is copied while the process still has it. So is one that was made during
 * the run, since what unpacks or compiles a file often deletes it, and then it may be too late. */
#include "common/dump/module_files.h"

#include "common/base/descriptors.h"
#include "common/base/lock.h"
#include "common/dump/file.h"
#include "common/dump/kept_copy.h"
#include "common/unwind/loaded.h"
#include "common/unwind/module_path.h"

#define MOST_WATCHED 1024
/* File times lag the clock by up to a tick. */
#define FILE_TIME_LAG (10 * MILLISECOND)

struct watched_file {
	uint32_t id;
	uint16_t index; /* the module's, for as long as that has this id */
	bool rescued;
	uint64_t inode;
	struct file_stamp stamp;
};

static struct lock watching;
static unsigned watched_count; /* a ring, from MOST_WATCHED on */
BULKY static struct watched_file watched[MOST_WATCHED];

static bool look_at(const struct module *module, struct stat *status)
{
	const char *path = module_path_from_inside(module->path);

	return path && sys(newfstatat, AT_FDCWD, path, status, 0) == 0;
}

static bool changed_in_run(const struct stat *status, uint64_t lag_ns)
{
	const struct selfprof_dump_header *header = dump.header;
	uint64_t run_start_ns = header->start_realtime_ns - (header->start_ns - header->run_start_ns);

	return status->st_ctim.tv_sec * SECOND + status->st_ctim.tv_nsec + lag_ns >= run_start_ns;
}

/* Two builds with no build id can have the same headers. An old file needs the check too, since a folder or a
 * link on its path may have been switched. */
static bool path_leads_to(const struct module *module, const struct stat *status)
{
	if (!module->build_id_size && status->st_nlink && changed_in_run(status, FILE_TIME_LAG) &&
	    kept_copy_was_unlinked(module))
		return false;
	/* A program is often run at once after it is linked, so only a library gets the benefit of the doubt.
	 */
	return kept_copy_check(module, file_stamp_of(status),
	                       changed_in_run(status, module->permanent ? 0 : FILE_TIME_LAG));
}

static struct watched_file *find_watched(const struct module *module)
{
	for (unsigned i = 0; i < least(watched_count, MOST_WATCHED); i++)
		if (watched[i].id == module->id)
			return &watched[i];
	return NULL;
}

static struct watched_file *start_watching(const struct module *module, bool sampled)
{
	struct watched_file *file = &watched[watched_count++ % MOST_WATCHED];
	struct stat status = {0};
	bool present = look_at(module, &status);

	*file = (struct watched_file){module->id, (uint16_t)(module - modules), false, status.st_ino,
	                              file_stamp_of(&status)};
	if (!sampled || (present && path_leads_to(module, &status)))
		return file;
	/* The file is not this module's, so the stamp has only to be one that no other has. */
	file->stamp = (struct file_stamp){0, clock_read(CLOCK_REALTIME)};
	file->rescued = true;
	kept_copy_rescue(module, file->stamp);
	return file;
}

static void look_again(struct watched_file *file, const struct module *module)
{
	struct stat status = {0};

	if (file->rescued || !module_path_from_inside(module->path))
		return;
	if (look_at(module, &status) && status.st_ino == file->inode &&
	    file_stamp_of(&status).mtime_ns == file->stamp.mtime_ns)
		return;
	file->rescued = true;
	kept_copy_rescue(module, file->stamp);
}

struct file_stamp module_files_check(const struct module *module)
{
	if (module->start == process.vdso)
		return (struct file_stamp){0};
	lock_take(&watching);
	struct watched_file *file = find_watched(module);
	if (file)
		look_again(file, module);
	else
		file = start_watching(module, true);
	struct file_stamp stamp = file->stamp;
	lock_release(&watching);
	return stamp;
}

static const struct module *sampled_module(const struct watched_file *file)
{
	const struct module *module = &modules[file->index];

	return module->id == file->id && load_relaxed(module->described) == dump.generation ? module : NULL;
}

void module_files_check_again(void)
{
	if (!load_relaxed(watched_count))
		return;
	lock_take(&watching);
	bool held = loaded_hold();
	for (unsigned i = 0; i < least(watched_count, MOST_WATCHED); i++) {
		const struct module *module = sampled_module(&watched[i]);

		if (module &&
		    (module->permanent || (held && modules_still_hold(watched[i].index, module->start))))
			look_again(&watched[i], module);
	}
	if (held)
		loaded_release();
	lock_release(&watching);
}

void module_files_before_chroot(void)
{
	if (!loaded_hold())
		return;
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		const struct module *module = &modules[modules_find((uintptr_t)map->l_ld)];

		lock_take(&watching);
		if (module->id && module->start != process.vdso && !find_watched(module))
			start_watching(module, false);
		lock_release(&watching);
	}
	loaded_release();
}

void module_files_leave_open(void)
{
	for (unsigned i = 0; i < least(watched_count, MOST_WATCHED); i++) {
		const struct module *module = sampled_module(&watched[i]);
		const char *path =
			module && !watched[i].rescued ? module_path_from_inside(module->path) : NULL;

		if (path)
			sys(openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	}
}

void module_files_after_fork(void)
{
	if (load_relaxed(watching.state))
		watching = (struct lock){0};
}
