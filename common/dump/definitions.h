/* The records that define what a stack is made of. Each fails if there is no room. */
#ifndef SELFPROF_DUMP_DEFINITIONS_H
#define SELFPROF_DUMP_DEFINITIONS_H

#include "common/dump/functions.h"
#include "common/dump/module_files.h"
#include "common/dump/writer.h"

bool define_module(struct writer *writer, const struct module *module, struct file_stamp file,
                   enum selfprof_module_role role);

/* The module that says which boot the kernel's frames are of. */
bool define_kernel(struct writer *writer);

bool define_function(struct writer *writer, uint32_t id, const struct script_function *function);

/* `function` is the id for an interpreted frame, and `module` is that of a native one. */
bool define_frame(struct writer *writer, uint32_t id, uint32_t caller, walk_frame frame,
                  const struct module *module, uint32_t function);

/* What that module has for a build id. False if it cannot be read. */
bool kernel_read_boot_id(uint8_t id[BUILD_ID_MAX]);

#endif
