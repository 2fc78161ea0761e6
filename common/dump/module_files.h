/* Watches over the files of sampled modules, and has a copy kept of any that the command would not find
 * again. Safe in a signal handler; signals must be blocked. */
#ifndef SELFPROF_DUMP_MODULE_FILES_H
#define SELFPROF_DUMP_MODULE_FILES_H

#include <sys/stat.h>

#include "common/base/process.h"
#include "common/unwind/modules.h"

/* What identifies a file that has no build id. */
struct file_stamp {
	uint64_t size, mtime_ns;
};

static inline struct file_stamp file_stamp_of(const struct stat *status)
{
	return (struct file_stamp){status->st_size,
	                           status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec};
}

/* For each dump that a loaded module is first sampled in. The answer never changes. */
struct file_stamp module_files_check(const struct module *module);

/* Looks at them all again, as an image ends. */
void module_files_check_again(void);

/* Notes where every loaded module's file is, while its path still leads there. */
void module_files_before_chroot(void);

/* Opens each sampled module's file, for a program that this process is about to execute. Takes no lock. */
void module_files_leave_open(void);

void module_files_after_fork(void);

#endif
