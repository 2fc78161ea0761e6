/* valgrind and gdb are told by the environment first, so that any other process pays no system call. */
#include "lifecycle/onlookers.h"

#include "common/base/descriptors.h"
#include "common/base/lock.h"
#include "common/base/text.h"
#include "lifecycle/run.h"

bool onlookers_include_valgrind(void)
{
	for (const char *at = run_variable("LD_PRELOAD"); at && *at; at++)
		if (*at == '/' && text_after(at, "/vgpreload_core"))
			return true;
	return false;
}

static bool take_tracer(const char *line, void *traced)
{
	const char *tracer = text_after(line, "TracerPid:\t");

	*(bool *)traced = tracer && *tracer != '0';
	return tracer != NULL;
}

bool onlookers_include_tracer(void)
{
	signal_mask before = signals_block_all();
	bool traced = false;

	descriptors_read_lines("/proc/self/status", take_tracer, &traced);
	signals_restore(before);
	return traced;
}

/* gdb gives each program that it starts the size of the terminal. */
bool onlookers_include_gdb(void)
{
	return run_variable("LINES") && run_variable("COLUMNS") && onlookers_include_tracer();
}
