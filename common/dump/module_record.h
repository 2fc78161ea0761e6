/* Tells a dump of a module. Safe in a signal handler; signals must be blocked. */
#ifndef SELFPROF_DUMP_MODULE_RECORD_H
#define SELFPROF_DUMP_MODULE_RECORD_H

#include "common/dump/writer.h"
#include "common/unwind/modules.h"

/* Fails when the dump has no room. */
bool module_record_write(struct writer *writer, struct module *module);

/* For an address in no module: tells the dump of the file that is mapped there, if one is, and of any
 * jitdump. Cheap near an address that it has had before. */
void module_record_stray(struct writer *writer, uintptr_t address);

void module_record_after_fork(void);

#endif
