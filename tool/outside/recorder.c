/* Attaches, and takes each of the kernel's records to where it belongs. */
#include "outside/recorder.h"
#include "base/cli.h"
#include "base/containers.h"
#include "common/event/names.h"
#include "outside/held_files.h"
#include "outside/outside_plan.h"
#include "outside/outside_waits.h"
#include "outside/proc_files.h"
#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#define LONGEST_WAIT_MS 20
#define REFRESH_EVERY (250 * MILLISECOND)
/* A record is stamped a moment before it is in its ring, and one on another CPU may depend on it. */
#define SETTLING_TIME (100 * MICROSECOND)
/* Threads that are born while others are being attached to are found in a later round. */
#define MOST_ROUNDS 4

struct recorder {
	const struct settings *settings;
	struct perf_event_attr attr;
	struct cpu_rings *rings;
	struct outside_walker *walker;
	struct tracees all;
	uint64_t start_ns, until_ns, refresh_ns, look_ns;
	uint64_t own_cpu_ns, before_start_ns;
	uint64_t births, all_lost;
	char *escaped;            /* the first process whose events the kernel took away */
	uint64_t lost, throttles; /* not yet in a dump */
	bool has_twins;           /* some thread both inherited an event and was given one */
	bool maps_are_stale, has_python;
};

struct task_record {
	struct perf_event_header header;
	uint32_t pid, ppid, tid, ptid;
};

struct name_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	char name[];
};

struct mapping_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

struct loss_record {
	struct perf_event_header header;
	uint64_t id, count;
};

static void free_recorder(struct recorder *recorder)
{
	g_clear_pointer(&recorder->rings, cpu_rings_free);
	g_clear_pointer(&recorder->all.last_named, image_dump_free);
	outside_walker_free(recorder->walker);
	g_hash_table_unref(recorder->all.processes);
	g_ptr_array_unref(recorder->all.notes);
	g_free(recorder->all.plan.folder);
	g_free(recorder->escaped);
	g_free(recorder);
}

struct recorder *recorder_new(const struct settings *settings, bool asks_heap, GError **error)
{
	struct recorder *recorder = g_new0(struct recorder, 1);

	process_init();
	recorder->settings = settings;
	recorder->walker = outside_walker_new(settings);
	recorder->all.processes = g_hash_table_new(NULL, NULL);
	recorder->all.notes = g_ptr_array_new_with_free_func(g_free);
	if (outside_plan(settings, asks_heap, &recorder->attr, &recorder->all, error) &&
	    (recorder->rings = cpu_rings_new(recorder->attr, error))) {
		recorder->all.rings = cpu_rings_count(recorder->rings);
		return recorder;
	}
	free_recorder(recorder);
	return NULL;
}

/* Each thread takes a descriptor for each CPU. A child that is to be recorded has been forked by now. */
static void allow_descriptors(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void begin(struct recorder *recorder, const char *folder)
{
	uint64_t now = clock_now(), realtime_ns = clock_read(CLOCK_REALTIME);
	struct selfprof_dump_header *model = &recorder->all.plan.model;

	held_files_begin();
	recorder->all.plan.folder = g_strdup(folder);
	*model = (struct selfprof_dump_header){
		.version = SELFPROF_DUMP_VERSION,
		.header_size = sizeof(*model),
		.run_id = mix(realtime_ns ^ mix(getpid())),
		.run_start_ns = now,
		.start_ns = now,
		.start_realtime_ns = realtime_ns,
		.flags = SELFPROF_DUMP_OUTSIDE | SELFPROF_DUMP_EXITS_UNSEEN |
	                 (recorder->settings->follow ? 0 : SELFPROF_DUMP_ALONE),
		.machine = ARCH_MACHINE,
		.state = SELFPROF_DUMP_DETACHED,
		.until_ns = UINT64_MAX,
		.end_offset = sizeof(*model),
	};
	memcpy(model->magic, SELFPROF_DUMP_MAGIC, sizeof(model->magic));
	recorder->start_ns = now;
	recorder->until_ns = recorder->settings->duration ? now + recorder->settings->duration : UINT64_MAX;
	recorder->refresh_ns = now + REFRESH_EVERY;
	recorder->own_cpu_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);
}

static bool refuse(const struct recorder *recorder, pid_t pid, int problem, GError **error)
{
	char why[384];

	if (problem == EMFILE)
		return cli_set_error(
			error,
			"process %d has too many threads for the limit on descriptors, at %u for each; raise ulimit -Hn",
			pid, recorder->all.rings);
	event_explain_on(&recorder->attr, pid, -1, problem, why, sizeof(why));
	return cli_set_error(error, "cannot record process %d: %s", pid, why);
}

/* Returns 0 or an errno. */
static int watch_new_threads(struct recorder *recorder, pid_t pid, GHashTable *watched)
{
	g_autoptr(GArray) tids = proc_threads(pid);

	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		int problem = g_hash_table_add(watched, GINT_TO_POINTER(tid))
		                      ? cpu_rings_watch(recorder->rings, tid, false)
		                      : 0;

		if (problem && problem != ESRCH && problem != ENOENT)
			return problem;
	}
	return 0;
}

/* The named come first in a family. */
static bool watch_family(struct recorder *recorder, GArray *family, guint named, GHashTable *watched,
                         GHashTable *refused, GError **error)
{
	for (guint i = 0; i < family->len; i++) {
		pid_t pid = g_array_index(family, pid_t, i);
		int problem = watch_new_threads(recorder, pid, watched);

		if (problem && (i < named || problem == EMFILE))
			return refuse(recorder, pid, problem, error);
		if (problem && proc_cpu_ns(pid))
			g_hash_table_add(refused, GINT_TO_POINTER(pid));
	}
	return true;
}

bool recorder_attach(struct recorder *recorder, const GArray *pids, const char *folder, GError **error)
{
	g_autoptr(GHashTable) watched = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) refused = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) family = NULL;
	guint round = 0, before;

	allow_descriptors();
	do {
		before = g_hash_table_size(watched);
		g_clear_pointer(&family, g_array_unref);
		family = recorder->settings->follow ? proc_families(pids) : g_array_copy((GArray *)pids);
		if (!watch_family(recorder, family, pids->len, watched, refused, error))
			return false;
	} while (++round < MOST_ROUNDS && before != g_hash_table_size(watched));
	if (g_hash_table_size(refused))
		g_ptr_array_add(
			recorder->all.notes,
			g_strdup("Some child processes were not recorded, as they are another user's."));
	recorder->before_start_ns = cpu_rings_totals(recorder->rings).run_ns;
	begin(recorder, folder);
	for (guint i = 0; i < family->len; i++) {
		pid_t pid = g_array_index(family, pid_t, i);

		if (!g_hash_table_contains(refused, GINT_TO_POINTER(pid)))
			tracees_adopt(&recorder->all, pid, recorder->start_ns, i < pids->len);
	}
	return true;
}

bool recorder_await_exec(struct recorder *recorder, pid_t pid, const char *folder, GError **error)
{
	int problem;

	allow_descriptors();
	if ((problem = cpu_rings_watch(recorder->rings, pid, true)))
		return refuse(recorder, pid, problem, error);
	begin(recorder, folder);
	tracees_adopt(&recorder->all, pid, recorder->start_ns, true);
	return true;
}

static struct traced_thread *thread_of(const struct tracee *tracee, uint32_t tid)
{
	return g_hash_table_lookup(tracee->threads, GINT_TO_POINTER(tid));
}

static void close_waits(struct tracee *tracee, uint64_t now)
{
	GHashTableIter threads;
	void *thread;

	g_hash_table_iter_init(&threads, tracee->threads);
	while (g_hash_table_iter_next(&threads, NULL, &thread))
		outside_waits_close(thread, now);
}

/* The recorder's own figures go to whichever dump of a named process is next written. */
static void hand_over_figures(struct recorder *recorder, struct selfprof_dump_header *header)
{
	uint64_t cpu_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);

	header->lost += recorder->lost;
	header->throttles += recorder->throttles;
	header->service_ns += cpu_ns - recorder->own_cpu_ns;
	recorder->lost = recorder->throttles = 0;
	recorder->own_cpu_ns = cpu_ns;
}

static void take_sample(struct recorder *recorder, struct traced_thread *thread,
                        const struct perf_event_header *record, uint64_t time_ns)
{
	struct ring_sample taken = ring_sample_of(recorder->rings, record);
	bool is_clock = recorder->all.plan.is_clock;
	struct outside_sample sample = {
		time_ns, taken.period, plan_sampled_event(&recorder->all.plan),
		.bits = SELFPROF_SAMPLE_BITS(0, taken.in_kernel && is_clock ? SELFPROF_STATE_KERNEL : 0)};

	outside_walk_sample(recorder->walker, thread, &taken, &sample);
	traced_thread_emit(thread, sample);
	thread->sampled_ns += is_clock ? taken.period : 0;
	thread->process->sampled_ns += is_clock ? taken.period : 0;
	recorder->has_python |= thread->process->python != NULL;
}

static void take_birth(struct recorder *recorder, struct traced_thread *parent,
                       const struct task_record *birth, uint64_t now)
{
	recorder->births++;
	if (birth->pid == birth->ppid)
		tracee_thread(parent->process, (pid_t)birth->tid, parent->name, now);
	else if (recorder->settings->follow && !tracees_find(&recorder->all, (pid_t)birth->pid))
		tracees_fork(parent->process, (pid_t)birth->pid, parent->name, now);
}

static void take_name(struct tracee *tracee, const struct name_record *record, uint64_t now)
{
	if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		close_waits(tracee, now);
		tracee_exec(tracee, record->name, now);
	} else if (thread_of(tracee, record->tid)) {
		traced_thread_rename(thread_of(tracee, record->tid), record->name, now);
	}
}

static void take_mapping(struct tracee *tracee, const struct mapping_record *record)
{
	const char *mark = g_str_has_suffix(record->path, " (deleted)") ? strrchr(record->path, ' ')
	                                                                : strchr(record->path, '\0');
	g_autofree char *path = g_strndup(record->path, mark - record->path);

	foreign_space_map(tracee->space, &(struct foreign_mapping){record->start, record->size,
	                                                           record->offset, record->inode, path});
	if (!tracee->dump->identity.executable && record->inode)
		tracee->dump->identity.executable = g_steal_pointer(&path);
}

/* An exec that gains rights ends the events with the same record. */
static void take_exit(struct recorder *recorder, struct traced_thread *thread, uint64_t now)
{
	struct tracee *tracee = thread->process;
	struct proc_stat stat;

	outside_waits_close(thread, now);
	traced_thread_end(thread, now);
	if (g_hash_table_size(tracee->threads))
		return;

	bool lives = proc_read_stat(tracee->pid, &stat) && !stat.is_exiting;
	if (lives && !recorder->escaped)
		recorder->escaped = g_strdup_printf(
			"Process %d went on to run a setuid or unreadable program, and the kernel ended its recording there.",
			tracee->pid);
	tracee_finish(tracee, now, !lives);
}

/* The thread that a record is from, or NULL if it is to be passed over. Only a sample brings in a thread or a
 * process whose birth was missed. */
static struct traced_thread *author_of(struct recorder *recorder, const struct perf_event_header *record,
                                       const struct record_source *source)
{
	struct tracee *tracee = tracees_find(&recorder->all, (pid_t)source->pid);
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	bool is_exec = record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
	struct traced_thread *thread;

	if (!tracee && is_sample && recorder->settings->follow && source->pid &&
	    proc_cpu_ns((pid_t)source->pid))
		tracee = tracees_adopt(&recorder->all, (pid_t)source->pid, source->time_ns, false);
	if (!tracee)
		return NULL;
	thread = is_sample || is_exec ? tracee_thread(tracee, (pid_t)source->tid, NULL, source->time_ns)
	                              : thread_of(tracee, source->tid);
	if (thread && !thread->events[source->ring])
		thread->events[source->ring] = source->event;
	recorder->has_twins |= thread && thread->events[source->ring] != source->event;
	return thread && thread->events[source->ring] == source->event ? thread : NULL;
}

static void take_record(const struct perf_event_header *record, const struct record_source *source,
                        void *context)
{
	struct recorder *recorder = context;
	uint64_t now = MAX(source->time_ns, recorder->start_ns);
	struct traced_thread *thread;

	/* What came before the start is in what /proc gave then, but for threads that have ended since. */
	if (source->time_ns < recorder->start_ns && record->type != PERF_RECORD_EXIT)
		return;
	if (record->type == PERF_RECORD_LOST) {
		recorder->lost += ((const struct loss_record *)record)->count;
		recorder->all_lost += ((const struct loss_record *)record)->count;
		recorder->maps_are_stale = true;
	}
	recorder->throttles += record->type == PERF_RECORD_THROTTLE;
	if (record->type == PERF_RECORD_LOST || !(thread = author_of(recorder, record, source)))
		return;
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		take_sample(recorder, thread, record, now);
		break;
	case PERF_RECORD_FORK:
		take_birth(recorder, thread, (const struct task_record *)record, now);
		break;
	case PERF_RECORD_COMM:
		take_name(thread->process, (const struct name_record *)record, now);
		break;
	case PERF_RECORD_MMAP2:
		take_mapping(thread->process, (const struct mapping_record *)record);
		break;
	case PERF_RECORD_EXIT:
		take_exit(recorder, thread, now);
		break;
	default:
		break;
	}
}

static void look_at_waits(struct recorder *recorder, uint64_t now)
{
	uint64_t period = recorder->all.plan.wall_period;
	GHashTableIter processes, threads;
	void *tracee, *thread;

	g_hash_table_iter_init(&processes, recorder->all.processes);
	while (g_hash_table_iter_next(&processes, NULL, &tracee)) {
		g_hash_table_iter_init(&threads, ((struct tracee *)tracee)->threads);
		while (g_hash_table_iter_next(&threads, NULL, &thread))
			outside_waits_look(recorder->walker, thread);
	}
	/* Uneven steps, so that periodic waits cannot stay out of sight; and a crowd takes a fifth of a CPU
	 * at most. */
	recorder->look_ns = now + MAX(period * 3 / 4 + mix(now) % (period / 2 + 1), 5 * (clock_now() - now));
}

/* A process that has been gone since the last time, with no record of that, had it lost. */
static void refresh(struct recorder *recorder, uint64_t now)
{
	g_autoptr(GList) processes = g_hash_table_get_values(recorder->all.processes);

	recorder->has_python = false;
	for (GList *link = processes; link; link = link->next) {
		struct tracee *tracee = link->data;
		bool was_gone = tracee->is_gone;

		if (tracee->is_named)
			hand_over_figures(recorder, &tracee->dump->header);
		if (recorder->maps_are_stale)
			foreign_space_read_maps(tracee->space, tracee->pid);
		recorder->has_python |= tracee->python != NULL;
		tracee->is_gone = !tracee_refresh(tracee, now);
		if (was_gone && tracee->is_gone)
			tracee_finish(tracee, tracee->dump->header.last_ns, true);
	}
	recorder->maps_are_stale = false;
	recorder->refresh_ns = now + MAX(REFRESH_EVERY, 20 * (clock_now() - now));
}

bool recorder_step(struct recorder *recorder)
{
	uint64_t now = clock_now(),
		 due_ns = MIN(recorder->until_ns,
	                      recorder->all.plan.wall_period ? recorder->look_ns : UINT64_MAX);
	/* Python's frames are of use only while a sample is fresh. */
	uint64_t wait_ms = MIN(subtract_or_zero(due_ns, now) / MILLISECOND + 1,
	                       recorder->has_python ? 1 : LONGEST_WAIT_MS);

	cpu_rings_wait(recorder->rings, (int)wait_ms);
	now = clock_now();
	cpu_rings_drain(recorder->rings, now - SETTLING_TIME, take_record, recorder);
	if (recorder->all.plan.wall_period && now >= recorder->look_ns)
		look_at_waits(recorder, clock_now());
	if (now >= recorder->refresh_ns)
		refresh(recorder, clock_now());
	return now < recorder->until_ns && g_hash_table_size(recorder->all.processes);
}

void recorder_finish(struct recorder *recorder)
{
	struct tracees *all = &recorder->all;
	g_autoptr(GList) processes = NULL;
	struct ring_totals totals;
	uint64_t now, total_ns;

	cpu_rings_stop(recorder->rings);
	now = clock_now();
	totals = cpu_rings_totals(recorder->rings);
	total_ns = totals.run_ns - recorder->before_start_ns;
	cpu_rings_drain(recorder->rings, UINT64_MAX, take_record, recorder);
	recorder->lost += subtract_or_zero(totals.lost, recorder->all_lost);
	processes = g_hash_table_get_values(all->processes);
	for (GList *link = processes; link; link = link->next) {
		close_waits(link->data, now);
		tracee_finish(link->data, now, ((struct tracee *)link->data)->is_gone);
	}
	if (all->last_named) {
		/* The events' own count takes in processes that were too brief to have their clocks read. */
		if (all->has_estimates && !recorder->has_twins && recorder->settings->follow)
			tracees_add_unread(all, subtract_or_zero(total_ns, all->accounted_ns));
		if (recorder->escaped)
			image_dump_note(all->last_named, recorder->escaped);
		if (all->plan.is_clock && recorder->births * all->plan.period > total_ns / 10)
			image_dump_note(
				all->last_named,
				"From outside, a thread's first sample comes after a whole period, so brief threads and processes have too few; a higher -F helps.");
		hand_over_figures(recorder, &all->last_named->header);
		image_dump_flush(all->last_named);
	}
	if (all->plan.error)
		cli_warn("some dumps could not be written in %s: %s", all->plan.folder,
		         g_strerror(all->plan.error));
	free_recorder(recorder);
}
