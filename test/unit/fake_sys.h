/* A stand-in for /sys, with PMUs and tracepoints that the machine may not have. */
#ifndef SELFPROF_TEST_FAKE_SYS_H
#define SELFPROF_TEST_FAKE_SYS_H

#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/event/kernel_files.h"

#define FAKE_PMU "bus/event_source/devices/"

static char *fake_sys_root;

static int fake_sys_remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void fake_sys_remove(void)
{
	nftw(fake_sys_root, fake_sys_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline void fake_sys_use(void)
{
	static const char *const files[][2] = {
		{FAKE_PMU "cpu/type", "4\n"},
		{FAKE_PMU "cpu/format/event", "config:0-7,32-35\n"},
		{FAKE_PMU "cpu/format/umask", "config:8-15\n"},
		{FAKE_PMU "cpu/format/edge", "config:18\n"},
		{FAKE_PMU "cpu/format/ldlat", "config1:0-15\n"},
		{FAKE_PMU "cpu/format/future", "config9:0-3\n"},
		{FAKE_PMU "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n"},
		{FAKE_PMU "cpu/events/asks", "event=0x1,umask=?\n"},
		{FAKE_PMU "cpu/events/loops", "loops\n"},
		{FAKE_PMU "cpu/events/shared", "event=0x2\n"},
		{FAKE_PMU "power/type", "23\n"},
		{FAKE_PMU "power/format/event", "config:0-7\n"},
		{FAKE_PMU "power/events/energy-pkg", "event=0x02\n"},
		{FAKE_PMU "power/events/energy-pkg.unit", "Joules\n"},
		{FAKE_PMU "power/events/shared", "event=0x3\n"},
		{"kernel/tracing/events/enable", "0\n"},
		{"kernel/tracing/events/sched/sched_switch/id", "316\n"},
		{"kernel/tracing/events/Mixed/Case_Point/id", "7\n"},
	};

	if (!fake_sys_root) {
		fake_sys_root = g_dir_make_tmp("selfprof-sys-XXXXXX", NULL);
		g_assert(fake_sys_root && atexit(fake_sys_remove) == 0);
		for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
			g_autofree char *path = g_build_filename(fake_sys_root, files[i][0], NULL);
			g_autofree char *folder = g_path_get_dirname(path);

			g_assert(g_mkdir_with_parents(folder, 0700) == 0 &&
			         g_file_set_contents(path, files[i][1], -1, NULL));
		}
	}
	files_move_sys(fake_sys_root);
}

#endif
