/* The profile: any number of dumps as one set of flat tables, with their addresses named.
 *
 * Tables refer to each other by index, with PROFILE_NONE for none. Times are nanoseconds from the
 * profile's start. Strings are never NULL unless marked, and have been through text_safe: valid
 * UTF-8 with no control character, though a format must still quote its own special characters.
 * Fields named raw_* are the exception, and serve only to open files.
 *
 * view.h selects from a profile and sums it; trust.h says how far to believe it.
 */
#ifndef SELFPROF_TOOL_PROFILE_H
#define SELFPROF_TOOL_PROFILE_H

#include "profile/measures.h"
#include <glib.h>
#include <selfprof/dump.h>
#include <stdbool.h>
#include <stdint.h>

#define PROFILE_NONE UINT32_MAX
#define PROFILE_MAX_EVENTS 64

#define EXIT_OF_CHILDREN "[exit of children]"

struct symbols;
struct symbols_location;

/* A file of code. One entry serves every process that loaded the same build from the same path. */
struct profile_module {
	const char *name; /* the path's last part; "[unknown]" for code in no file */
	const char *path;
	const char *build_id;      /* in hexadecimal; "" without one */
	uint64_t bias, start, end; /* as first seen: a location's address there is bias + offset */
	const char *raw_path;      /* NULL for code in no file */
	const uint8_t *raw_build_id;
	size_t raw_build_id_size;
	uint64_t file_size, mtime_ns;
};

enum function_kind {
	FUNCTION_CODE,
	FUNCTION_ROOT,  /* stands for the missing outer part of a stack: [cut], [incomplete], [guessed], [not
	                   seen] */
	FUNCTION_STATE, /* a leaf that says what the thread did there: [kernel], [blocked: futex] */
	FUNCTION_GROUP, /* a root that names a thread, process, label or time, in a grouped view */
	/* These three are named by the dump itself, and have no module. */
	FUNCTION_INTERPRETED,
	FUNCTION_KERNEL,
	FUNCTION_PHASE, /* time that has no code of its own to show: [exec], [loader], [nothing running] */
};

/* A function's inlined and out-of-line copies within one module are one entry. */
struct function {
	const char *name; /* equal names are one pointer */
	const char *linkage;
	const char *file; /* where it begins; "" where unknown */
	uint32_t line;
	uint32_t module; /* PROFILE_NONE unless FUNCTION_CODE */
	enum function_kind kind;
	/* For FUNCTION_CODE only. `name` is the first, with as much of the second or of its place as sets it
	 * apart from the profile's other functions. */
	const char *short_name, *signature;
	const char *label; /* `name` for people, with long template arguments folded; may not be unique */
	bool mine;         /* the user's own */
	bool machinery;    /* part of an interpreter, and not a function that a script calls by name */
};

/* Whether it is code of any kind, and not a marker. */
static inline bool function_is_code(const struct function *function)
{
	return function->kind == FUNCTION_CODE || function->kind == FUNCTION_INTERPRETED ||
	       function->kind == FUNCTION_KERNEL;
}

/* One function's part in a location. */
struct profile_frame {
	uint32_t function;
	uint32_t line;        /* 0 where unknown; in an outer frame, the line of the inlined call */
	const char *file;     /* "" where unknown; equal names are one pointer */
	const char *raw_file; /* NULL where unknown */
};

/* An instruction; or, with one frame and no module, a place in a function that is not FUNCTION_CODE. */
struct location {
	uint64_t offset;
	uint32_t module;
	/* profile.frames[first_frame] is the innermost. The last is the real function, and those
	 * before it were inlined. There is at least one. */
	uint32_t first_frame, frame_count;
	const struct symbols_location *symbols; /* NULL unless FUNCTION_CODE */
};

/* False for code that is shown by its address. */
bool location_is_named(const struct location *location);

/* A node of the stack tree, which is the stack from the root to it. A caller precedes its callees. */
struct stack {
	uint32_t caller; /* PROFILE_NONE at the root */
	uint32_t location;
};

enum ending {
	ENDING_RUNNING,      /* not yet: its dump is being written, or is a snapshot */
	ENDING_EXITED,       /* in order, with an exit record */
	ENDING_EXECED,       /* a process image replaced by another */
	ENDING_WITH_PROCESS, /* a thread that ran until its process exited or executed another image */
	ENDING_ABRUPT,       /* killed, crashed, or gone without a record */
	ENDING_UNKNOWN,      /* it continued in a dump that is not among the inputs */
	ENDING_UNSEEN,       /* gone without a record, as its runtime is after a normal exit too */
};

/* A process image: a process has one for each exec. In order of their start. */
struct profile_process {
	const char *program, *executable, *host, *directory, *kernel, *library_version;
	const char *command; /* the arguments, quoted as for a shell */
	const char *title;   /* the one that it gave itself for longest, or "" */
	uint32_t pid, ppid, uid;
	uint32_t machine;  /* ELF e_machine */
	int64_t rank;      /* MPI or Slurm, or -1 */
	uint32_t parent;   /* the image that forked it */
	uint32_t previous; /* the image of the same process that it replaced */
	uint32_t flags;    /* enum selfprof_dump_flag */
	enum ending ending;
	int exit_status;  /* for ENDING_EXITED */
	int fatal_signal; /* for ENDING_ABRUPT, where its parent said; otherwise 0 */
	enum selfprof_dump_stop stop;
	uint64_t start_ns, end_ns; /* the time that its dumps cover */
	uint64_t cpu_ns;           /* used while recording, with its start and exit where those count */
	uint64_t sampled_cpu_ns;   /* the weight of its clock samples, before any filter */
	uint64_t handler_ns, handler_calls, service_ns, lost, throttles;
	/* As in its latest dump's header: totals since the process began, or 0 where they are not known. */
	uint64_t process_cpu_ns, children_cpu_ns, reaped_user_ns, reaped_system_ns;
	uint64_t run_id, reaped_ns;
	uint32_t preemptions, page_faults; /* with its reaped children's */
	/* As in its first dump; 0 where that is missing. */
	uint64_t cpu_before_ns, start_cost_ns, children_before_ns;
	/* In bytes, where its heap was sampled. The resident sizes leave out the profiler's tables, and the
	 * last is as it began. */
	uint64_t heap_peak, resident_peak, resident_files, resident_first;
	uint64_t resident_earlier; /* the most that it had been by its first reading here */
	uint64_t read_ns;          /* when its dump was read, if it was recording then; or 0 */
	uint64_t events;           /* those that it sampled, as bits */
	uint32_t clock;            /* the first of them that is a clock, or PROFILE_NONE */
	bool has_gap;              /* dumps are missing between its first and its last here */
	bool exit_by_parent;       /* its exit is known only from its parent's wait */
	bool controlled;           /* it was told when to record, so it may have been paused */
	bool paused;               /* in its last dump */
	bool can_rerun;            /* `command` and `directory` are whole, and as they were typed */
	bool selected;             /* passes the --process filter */
};

struct profile_thread {
	const char *name;
	uint32_t process;
	uint32_t tid;
	enum ending ending;
	uint64_t start_ns, end_ns; /* within its process's */
	uint64_t cpu_ns;           /* known only for ENDING_EXITED */
	bool selected;             /* passes the --thread and --process filters */
};

/* Sums over samples as loaded, before any filter. */
struct event_totals {
	uint64_t samples, weight;
	uint64_t state_samples[4], state_weight[4]; /* by enum selfprof_thread_state */
	/* A sample's weight is in just one of these three. */
	uint64_t phase_weight;   /* measured, and put under a phase with no stack */
	uint64_t guessed_weight; /* stacks with a frame that could not be checked */
	uint64_t walk_weight[8]; /* by enum selfprof_walk_end */
	uint64_t phase_samples;
	uint64_t user_samples, user_weight; /* in the state RUNNING, and not of a phase */
	uint64_t recovered_weight; /* stacks with a frame that was found without unwind data, and checked */
	uint64_t tick_samples, tick_weight; /* of user time, taken by the timer source */
};

struct profile_event {
	const char *name;
	enum selfprof_dump_unit unit;
	const struct measure *measure;
	enum selfprof_dump_source source; /* TIMER if any process fell back to it */
	unsigned flags;                   /* enum selfprof_dump_event_flag */
	uint64_t period;
	/* Wall time has only waits. Its running time is the samples of this other
	 * event, which view_includes takes care of. PROFILE_NONE for other events. */
	uint32_t clock;
	uint32_t origin;            /* if its measure is derived: the recorded event that it comes from */
	uint64_t used_cpu_ns;       /* by the processes that sampled it */
	struct event_totals totals; /* of this event's own samples */
};

/* Whether an event measures CPU time. */
static inline bool event_is_clock(const struct profile_event *event)
{
	return event->measure->cpu_time;
}

static inline uint32_t event_as_recorded(const struct profile_event *events, uint32_t event)
{
	return event != PROFILE_NONE && events[event].measure->derived ? events[event].origin : event;
}

struct label {
	const char *key, *value; /* equal strings are one pointer */
};

struct label_set {
	const char *text;      /* "key=value, key=value", sorted by key */
	uint32_t first, count; /* in profile.labels */
};

struct profile_sample {
	uint64_t time_ns; /* a wait covers the `weight` before this */
	uint64_t weight;  /* in the event's unit */
	/* Never PROFILE_NONE. A stack that is not whole begins with a FUNCTION_ROOT marker. */
	uint32_t stack;
	uint32_t thread;
	uint32_t label_set; /* or PROFILE_NONE */
	uint16_t activity;  /* 0 is running in user mode */
	uint8_t event;
	uint8_t bits; /* SELFPROF_SAMPLE_*, up to GUESSED */
};

static inline uint64_t span_start(const struct profile_sample *sample)
{
	return sample->time_ns > sample->weight ? sample->time_ns - sample->weight : 0;
}

/* Whether they differ in nothing that a view can tell, time and weight aside. */
static inline bool samples_are_alike(const struct profile_sample *a, const struct profile_sample *b)
{
	return a->stack == b->stack && a->thread == b->thread && a->activity == b->activity &&
	       a->label_set == b->label_set;
}

/* A derived event's time that is no thread's to answer for, such as [nothing running]. */
static inline bool sample_is_placeholder(const struct profile_sample *sample)
{
	return !sample->activity && SELFPROF_SAMPLE_STATE(sample->bits) == SELFPROF_STATE_BLOCKED;
}

/* It covers its sample's `weight` before that sample's time. */
struct lock_tenure {
	struct profile_sample sample; /* of the holder */
	uint32_t awaited;             /* the lock that it waits for, or PROFILE_NONE */
};

/* A lock that threads waited for. Its arrays are in order of time. */
struct profile_lock {
	const char *name; /* only the same global of several processes has the same */
	uint32_t process;
	struct profile_sample *waits; /* copies of those of wall time */
	struct lock_tenure *tenures;  /* they do not overlap; between them the holder is not known */
	size_t wait_count, tenure_count;
};

/* One thread of a cycle. It waits for a lock that the next holds, and the last for one of the first's. */
struct deadlocked_thread {
	struct profile_sample wait;
	uint32_t lock;
	bool is_last;
};

/* A sampled block of the heap. */
struct profile_block {
	struct profile_sample sample; /* of its allocation; the weight is the bytes that it stands for */
	uint64_t size;
	uint64_t freed_ns; /* UINT64_MAX if it never was; the time of the sample if that is not known */
	bool carried;      /* it was allocated before the recording here, or in a pause */
};

struct resident_reading {
	uint64_t time_ns, bytes;
	uint32_t process;
};

/* heap_levels.h works with this. */
struct profile_heap {
	uint32_t event;               /* of the allocations, or PROFILE_NONE */
	struct profile_block *blocks; /* in order of time, as are the readings */
	struct resident_reading *residents;
	size_t block_count, resident_count;
	uint64_t unfollowed_blocks, unfollowed_bytes; /* whose ends were not recorded */
	/* What the filters of time and process make of "allocated", "peak" and "live". */
	uint64_t from_ns, until_ns, peak_ns;
	bool live_at_ends; /* each process counts as at its own end, and not at until_ns */
};

/* In nanoseconds, of the whole recording. */
struct parallelism {
	uint64_t elapsed, cpu;
	uint64_t serial, nothing_running; /* while one thread ran, and none */
};

enum wait_kind {
	WAIT_NONE,
	WAIT_CPU,
	WAIT_LOCK,
	WAIT_IO,
	WAIT_SLEEP,
	WAIT_CHILD,
	WAIT_OTHER,
	WAIT_EVENT, /* for whichever descriptor is ready first, as in epoll */
	WAIT_GIL,   /* for an interpreter's global lock */
	WAIT_KINDS
};

static inline bool wait_may_be_for_lock(enum wait_kind kind)
{
	return kind == WAIT_LOCK || kind == WAIT_GIL;
}

/* Of WAIT_IO, where the call tells: read and write serve both, and pipes too. */
enum io_medium { IO_ANY, IO_DISK, IO_NETWORK, IO_MEDIA };

/* What a thread was doing under its stack. */
struct activity {
	enum selfprof_thread_state state;
	enum wait_kind kind; /* WAIT_NONE when running, in user mode or in the kernel */
	const char *syscall; /* its name, or "" */
	uint32_t location;   /* the FUNCTION_STATE marker to draw as the leaf; PROFILE_NONE for activity 0 */
	enum io_medium medium;
};

struct mark {
	uint64_t time_ns;
	const char *name;
	uint32_t process;
	uint32_t thread; /* or PROFILE_NONE */
};

struct process_title {
	uint64_t time_ns; /* when it was seen */
	const char *text; /* equal titles are one pointer */
	uint32_t process;
};

struct profile_counter {
	const char *name;
	enum selfprof_dump_unit unit;
	unsigned flags;       /* enum selfprof_counter_flag */
	uint64_t interval_ns; /* 0 when read only at the start and the end */
};

struct profile_reading {
	uint64_t time_ns;
	uint64_t span_ns; /* since the reading before; 0 for the first */
	uint64_t value;   /* the growth over that span, scaled up where running_ns < enabled_ns */
	uint64_t enabled_ns, running_ns;
	uint32_t counter, process;
};

/* A dump that was read. */
struct input {
	const char *path;
	uint32_t process, sequence;
	uint64_t size, samples;
	bool sealed, live, damaged;
};

struct profile {
	const char *title;          /* the first process's command */
	uint64_t start_realtime_ns; /* time 0, since the Unix epoch */
	uint64_t from_ns, until_ns; /* the time covered, narrowed by a filter */

	struct profile_process *processes;
	struct profile_thread *threads;
	struct profile_event *events;
	struct profile_module *modules;
	struct function *functions;
	struct profile_frame *frames;
	struct location *locations;
	struct stack *stacks;
	struct label *labels;
	struct label_set *label_sets;
	struct activity *activities;
	struct profile_counter *counters;
	struct input *inputs;
	uint32_t process_count, thread_count, event_count, module_count, function_count, frame_count,
		location_count, stack_count, label_count, label_set_count, activity_count, counter_count,
		input_count;

	/* These three are in order of time. */
	struct profile_sample *samples;
	struct mark *marks;
	struct profile_reading *readings;
	size_t sample_count, mark_count, reading_count;

	struct profile_lock *locks;
	struct deadlocked_thread *deadlocked;
	uint32_t lock_count, deadlocked_count;

	struct profile_heap heap;

	struct parallelism parallelism; /* set with the event `elapsed` */

	struct process_title *titles; /* see titles.h */
	size_t title_count;

	/* CPU time that was used and is in no stack: starts and exits too slight to show, and what the kernel
	 * counted beyond all dumps. */
	uint64_t unshown_phase_ns, unrecorded_cpu_ns;

	GPtrArray *notes;           /* sentences from the library on what limits the profile, each once */
	GPtrArray *warnings;        /* sentences on damaged or skipped dumps */
	GPtrArray *unreached;       /* the names of programs that were started, and cannot be preloaded */
	GPtrArray *unknowns;        /* phrases on what the dumps hold that this command does not know */
	GPtrArray *symbol_warnings; /* sentences on code that could not be named */
	bool has_own_code;          /* enough is under the user's functions for a view to open on them */
	const char *filter;         /* the filters applied, as options; "" for none */

	struct symbols *symbols; /* owns location.symbols */
	struct profile_index *index;
};

struct profile_options {
	const char *symfs;
	bool no_inline;  /* keep only each location's real function */
	bool names_only; /* read no debug information: no lines and no inlined frames */
	bool salvage;    /* take what is whole from a damaged dump, instead of refusing it */
};

/* `inputs` are as for dump_find. A bad dump is a warning unless no dump is good. */
struct profile *profile_load(const char *const *inputs, const struct profile_options *options,
                             GError **error);
void profile_free(struct profile *profile);

/* The location of a marker, added if it is new. This may move `functions`, `frames` and `locations`. */
uint32_t profile_marker(struct profile *profile, enum function_kind kind, const char *name);

/* The stack that continues `caller` (or PROFILE_NONE) at `location`, added if it is new. This may
 * move `stacks`. */
uint32_t profile_stack(struct profile *profile, uint32_t caller, uint32_t location);

/* Whether one of a stack's innermost few functions has one of `words` (NULL-terminated) in its name. */
bool profile_stack_ends_in(const struct profile *profile, uint32_t stack, const char *const *words);

/* Or in this project's overrides of it. */
bool location_is_in_libc(const struct profile *profile, const struct location *location);

/* The first event of a measure, or PROFILE_NONE. */
uint32_t profile_event_of(const struct profile *profile, const struct measure *measure);

/* The event `wall`, or PROFILE_NONE. */
uint32_t profile_wall_event(const struct profile *profile);

static inline bool thread_is_main(const struct profile *profile, const struct profile_thread *thread)
{
	return thread->tid == profile->processes[thread->process].pid;
}

/* The function whose code a location is in, whatever was inlined there. */
static inline uint32_t profile_outer_function(const struct profile *profile, const struct location *location)
{
	return profile->frames[location->first_frame + location->frame_count - 1].function;
}

/* The innermost function at a location. */
static inline uint32_t profile_function_at(const struct profile *profile, uint32_t location)
{
	return profile->frames[profile->locations[location].first_frame].function;
}

/* Whether a stack is drawn with the marker of this activity as its leaf. The kernel's own frames say more. */
static inline bool profile_marks_state(const struct profile *profile, uint32_t stack, uint32_t activity)
{
	return activity &&
	       profile->functions[profile_function_at(profile, profile->stacks[stack].location)].kind !=
	               FUNCTION_KERNEL;
}

/* Words that are part of the JSON outputs: "running", "kernel", "runnable", "blocked"; "cpu", "lock",
 * "io", "sleep", "child", "other", "event" (which an activity gives as its medium), "gil"; "", "disk",
 * "network"; "running", "exited", "exec", "with-process", "abrupt", "unknown". */
const char *state_name(enum selfprof_thread_state state);
const char *wait_kind_name(enum wait_kind kind);
const char *io_medium_name(enum io_medium medium);
const char *ending_name(enum ending ending);

#endif
