/* The trials of `selfprof doctor`. Each runs in a process of its own, so it need not clean up, and may die.
 */
#ifndef SELFPROF_TOOL_CHECKS_H
#define SELFPROF_TOOL_CHECKS_H

#include <glib.h>

enum verdict {
	VERDICT_OK,
	VERDICT_LIMITED, /* profiles are poorer for it */
	VERDICT_FAILED,  /* there is no profile */
};

struct finding {
	enum verdict verdict;
	char text[600]; /* what was found; unless all is well, also what follows from it and the cure */
};

void conclude(struct finding *finding, enum verdict verdict, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Uses this much of the thread's CPU time, in user mode. */
void spin_for(guint64 nanoseconds);

typedef void check(struct finding *finding);

/* kernel_checks.c */
check check_perf_events, check_overflow_signal, check_remove_on_exec, check_kernel_events, check_hardware,
	check_cpu_timer, check_system_time, check_locked_memory, check_descriptors, check_thread_files,
	check_seccomp;

/* outside_checks.c */
check check_attaching, check_static_programs, check_kernel_frames;

/* setup_checks.c */
check check_library, check_libunwind, check_libpfm, check_settings, check_folder, check_recording;

/* The hidden option that makes the command the subject of check_recording. */
#define SUBJECT_OPTION "as-subject"
#define SUBJECT_NANOSECONDS 200000000

#endif
