/* Encodes MODULE, FUNCTION and FRAME records, for the library and for a recorder outside. */
#include "common/dump/definitions.h"

#include "common/base/descriptors.h"

#define KERNEL_MODULE_ID 0xbfffffffu

bool define_module(struct writer *writer, const struct module *module, struct file_stamp file,
                   enum selfprof_module_role role)
{
	if (!writer_reserve(writer, record_room(9, strlen(module->path) + BUILD_ID_MAX)))
		return false;
	record_begin(writer, SELFPROF_RECORD_MODULE);
	record_number(writer, module->id);
	record_number(writer, module->bias);
	record_number(writer, module->start);
	record_number(writer, module->end);
	record_text(writer, module->path);
	record_bytes(writer, module->build_id, module->build_id_size);
	record_number(writer, file.size);
	record_number(writer, file.mtime_ns);
	if (role != SELFPROF_MODULE_LOADED)
		record_number(writer, role);
	record_end(writer);
	return true;
}

static bool take_boot_id(const char *line, void *id)
{
	return strlen(line) >= BUILD_ID_MAX && memcpy(id, line, BUILD_ID_MAX);
}

bool kernel_read_boot_id(uint8_t id[BUILD_ID_MAX])
{
	return descriptors_read_lines("/proc/sys/kernel/random/boot_id", take_boot_id, id);
}

bool define_kernel(struct writer *writer)
{
	struct module kernel = {.id = KERNEL_MODULE_ID, .path = "[kernel]"};

	kernel.build_id_size = kernel_read_boot_id(kernel.build_id) ? BUILD_ID_MAX : 0;
	return define_module(writer, &kernel, (struct file_stamp){0}, SELFPROF_MODULE_KERNEL);
}

bool define_function(struct writer *writer, uint32_t id, const struct script_function *function)
{
	if (!writer_reserve(writer, record_room(4, function->name_size + function->file_size)))
		return false;
	record_begin(writer, SELFPROF_RECORD_FUNCTION);
	record_number(writer, id);
	record_bytes(writer, function->text, function->name_size);
	record_bytes(writer, function->text + function->name_size, function->file_size);
	record_number(writer, function->line);
	record_end(writer);
	return true;
}

bool define_frame(struct writer *writer, uint32_t id, uint32_t caller, walk_frame frame,
                  const struct module *module, uint32_t function)
{
	bool interpreted = is_script_frame(frame), in_kernel = is_kernel_frame(frame);

	if (!writer_reserve(writer, 2 + 3 * 5 + NUMBER_MAX + (interpreted || in_kernel ? 1 + 5 : 0)))
		return false;
	record_begin(writer, SELFPROF_RECORD_FRAME);
	record_number(writer, id);
	record_number(writer, id - caller);
	record_number(writer, module->id);
	record_number(writer, interpreted ? script_frame_line(frame)
	                      : in_kernel ? kernel_frame_address(frame)
	                                  : walk_frame_address(frame) - module->bias);
	if (interpreted || in_kernel) {
		record_number(writer, interpreted ? SELFPROF_FRAME_INTERPRETED : SELFPROF_FRAME_KERNEL);
		record_number(writer, function);
	}
	record_end(writer);
	return true;
}
