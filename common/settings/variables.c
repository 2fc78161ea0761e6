/* Every setting, with its limits. */
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/util.h"
#include "common/settings/settings.h"
#include <selfprof/dump.h>

#define AT(field) offsetof(struct settings, field)
#define TEN_YEARS (SECOND * 86400 * 3653)
#define LARGEST (1ULL << 60)

/* clang-format off */
const struct setting settings_table[] = {
	{"OUTPUT", 'o', SETTING_TEXT, AT(output), 0, 0, "FOLDER",
	 "The run's folder; %e program, %p pid, %h host, %t time, %r rank"},
	{"EVENTS", 'e', SETTING_TEXT, AT(events), 0, 0, "EVENTS",
	 "Events to sample, in perf's spelling; wall adds waiting time"},
	{"FREQ", 'F', SETTING_RATE, AT(frequency), 1, HIGHEST_FREQUENCY, "1000 or 2k",
	 "Samples a second of CPU time"},
	{"PERIOD", 'c', SETTING_PERIOD, AT(period), 1, LARGEST, "10007 or 500us",
	 "Events a sample; nanoseconds for a clock"},
	{"WALL_FREQ", 0, SETTING_RATE, AT(wall_frequency), 1, 1000, "100",
	 "Looks a second at waiting threads, for the event wall"},
	{"HEAP_PERIOD", 0, SETTING_SIZE, AT(heap_period), 1, 1ULL << 40, "512K, or 1 for every allocation",
	 "Mean bytes between samples of the heap"},
	{"SIGNAL", 0, SETTING_SIGNAL, AT(signal), 1, 64, "SIGIO, SIGPROF or SIGRTMIN+4",
	 "The overflow signal"},
	{"SOURCE", 0, SETTING_CHOICE, AT(source), 0, 0, "auto,perf,timer",
	 "What takes the samples; auto is perf, with the timer as fallback"},
	{"UNWIND", 0, SETTING_CHOICE, AT(unwind), 0, 0, "auto,libunwind,fp",
	 "How stacks are walked"},
	{"DEPTH", 0, SETTING_COUNT, AT(depth), 1, SELFPROF_DUMP_MAX_DEPTH, "2048",
	 "Frames kept; a deeper stack is marked as cut"},
	{"FOLLOW", 0, SETTING_SWITCH, AT(follow), 0, 0, "on or off",
	 "Profile child processes"},
	{"PYTHON", 0, SETTING_SWITCH, AT(python), 0, 0, "on or off",
	 "Show Python's frames among the native ones"},
	{"KERNEL", 0, SETTING_SWITCH, AT(kernel), 0, 0, "on or off",
	 "Show the kernel's frames under system time"},
	{"START", 0, SETTING_CHOICE, AT(paused), 0, 0, "now,paused",
	 "paused waits for `selfprof ctl` or selfprof_start()"},
	{"DELAY", 0, SETTING_SECONDS, AT(delay), 0, TEN_YEARS, "5s or 500ms",
	 "Start recording this long after the run starts"},
	{"DURATION", 0, SETTING_SECONDS, AT(duration), MILLISECOND, TEN_YEARS, "30s or 5min",
	 "Record for this long"},
	{"MAX_SAMPLES", 0, SETTING_COUNT, AT(max_samples), 1, LARGEST, "1000 or 10k",
	 "Overflow limit for each thread and event"},
	{"COUNTERS", 0, SETTING_TEXT, AT(counters), 0, 0, "EVENTS",
	 "Events to count across all threads"},
	{"COUNTER_INTERVAL", 0, SETTING_MILLISECONDS, AT(counter_interval), 10 * MILLISECOND, TEN_YEARS, "10ms or 1s",
	 "How often to read the counters"},
	{"KEEP", 0, SETTING_SPAN, AT(keep), 0, LARGEST, "30s, 5min or 64M",
	 "Flight recorder: keep only the latest time or size"},
	{"ROTATE", 0, SETTING_SECONDS, AT(rotate), 100 * MILLISECOND, TEN_YEARS, "60s or 1h",
	 "Start a new dump this often"},
	{"MAX_SIZE", 0, SETTING_SIZE, AT(max_size), 4096, LARGEST, "256M or 1G",
	 "Stop recording a process at this size"},
	{"FORMAT", 0, SETTING_CHOICES, AT(formats), 0, 0, "html,svg,folded,pprof,firefox,speedscope,callgrind,json,csv",
	 "Also write these exports into the folder"},
	{"LOG", 0, SETTING_CHOICE, AT(log), 0, 0, "off,warn,info,debug",
	 "What the library writes to standard error"},
	{"WITHOUT", 0, SETTING_CHOICES, AT(without), 0, 0, "find-object,remove-on-exec,inherit-thread,quiet-timers",
	 "Run as on an older system that lacks these"},
};
/* clang-format on */

const size_t settings_count = COUNT_OF(settings_table);

void settings_defaults(struct settings *settings)
{
	*settings = (struct settings){
		.wall_frequency = 100,
		.depth = 2048,
		.max_size = 1 << 30,
		.heap_period = 512 << 10,
		.signal = SIGIO,
		.log = LOG_WARN,
		.follow = true,
		.python = true,
	};
}
