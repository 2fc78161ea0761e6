/* Copies a module's file into the run's folder, as kept-ID.elf, unless the run has done so already. For
 * module_files.c, which holds its lock around these. */
#ifndef SELFPROF_DUMP_KEPT_COPY_H
#define SELFPROF_DUMP_KEPT_COPY_H

#include "common/dump/module_files.h"

/* Returns false if the file at the module's path is not the one that is loaded. Otherwise, with `in_case`,
 * copies it if there is room. */
bool kept_copy_check(const struct module *module, struct file_stamp stamp, bool in_case);

/* Whether the loaded file has lost its name. This reads the process's map, which is slow. */
bool kept_copy_was_unlinked(const struct module *module);

/* For a loaded module whose path no longer leads to its file. */
void kept_copy_rescue(const struct module *module, struct file_stamp stamp);

#endif
