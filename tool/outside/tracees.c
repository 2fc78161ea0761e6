/* Keeps the table of processes. "Used" is read from each one's CPU clock, and so owes nothing to the samples.
 */
#include "outside/tracees.h"
#include "base/containers.h"
#include "outside/proc_files.h"
#include <unistd.h>

#define SYSTEM_TIME "[system time]"

/* By now a brief process may be gone, or be another program. */
static void identify(struct tracee *tracee, const char *name)
{
	struct image_identity *identity = &tracee->dump->identity;
	struct proc_stat stat;
	bool is_there = proc_read_stat(tracee->pid, &stat) && (!name || !strcmp(stat.name, name));
	size_t size = 0;
	g_autofree char *arguments = is_there ? proc_read(tracee->pid, &size, "cmdline") : NULL;
	int64_t uid = is_there ? proc_status_number(tracee->pid, "Uid", 1) : -1;

	identity->executable = is_there ? proc_link(tracee->pid, "exe") : NULL;
	identity->directory = is_there ? proc_link(tracee->pid, "cwd") : NULL;
	identity->uid = uid >= 0 ? uid : geteuid();
	name = name ? name : is_there ? stat.name : "unknown";
	/* The kernel cuts a name short, and a script's is not its interpreter's. */
	const char *base = identity->executable ? strrchr(identity->executable, '/') : NULL;
	identity->program = g_strdup(base && g_str_has_prefix(base + 1, name) ? base + 1 : name);
	while (size > 1 && !arguments[size - 1] && !arguments[size - 2]) /* what a title has left over */
		size--;
	g_string_append_len(identity->arguments, arguments, (gssize)size);
}

static void begin_image(struct tracee *tracee, pid_t ppid, unsigned flags, uint64_t now)
{
	struct tracees *all = tracee->all;

	tracee->dump = image_dump_new(&all->plan, tracee->pid, ppid,
	                              flags | (tracee->is_named ? SELFPROF_DUMP_FIRST : 0), now);
	tracee->dump->header.cpu_before_ns = tracee->cpu_ns;
	tracee->last_thread_id = 0;
	for (guint i = 0; tracee->is_named && i < all->notes->len; i++)
		image_dump_note(tracee->dump, all->notes->pdata[i]);
}

static struct tracee *add_tracee(struct tracees *all, pid_t pid, const struct foreign_space *parents)
{
	struct tracee *tracee = g_new0(struct tracee, 1);

	*tracee = (struct tracee){all, pid, .space = foreign_space_new(pid, parents),
	                          .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	g_hash_table_insert(all->processes, GINT_TO_POINTER(pid), tracee);
	return tracee;
}

struct tracee *tracees_adopt(struct tracees *all, pid_t pid, uint64_t now, bool is_named)
{
	struct tracee *tracee = add_tracee(all, pid, NULL);
	g_autoptr(GArray) tids = proc_threads(pid);
	struct proc_stat stat = {0};

	proc_read_stat(pid, &stat);
	tracee->is_named = is_named;
	tracee->cpu_ns = proc_cpu_ns(pid);
	tracee->system_ns = stat.system_ns;
	tracee->children_system_ns = stat.children_system_ns;
	begin_image(tracee, stat.ppid, 0, now);
	identify(tracee, NULL);
	/* A first thread that has ended has no map. */
	for (guint i = stat.state == 'Z'; i < tids->len; i++)
		tracee_thread(tracee, g_array_index(tids, pid_t, i), NULL, now);
	foreign_space_read_maps(tracee->space,
	                        stat.state == 'Z' && tids->len > 1 ? g_array_index(tids, pid_t, 1) : pid);
	return tracee;
}

void tracees_fork(struct tracee *parent, pid_t pid, const char *name, uint64_t now)
{
	struct tracee *child = add_tracee(parent->all, pid, parent->space);
	const struct image_identity *identity = &parent->dump->identity;

	begin_image(child, parent->pid, SELFPROF_DUMP_FORKED, now);
	g_string_append_len(child->dump->identity.arguments, identity->arguments->str,
	                    (gssize)identity->arguments->len);
	child->dump->identity.program = g_strdup(identity->program);
	child->dump->identity.executable = g_strdup(identity->executable);
	child->dump->identity.directory = g_strdup(identity->directory);
	child->dump->identity.uid = identity->uid;
	if (parent->python)
		*(child->python = g_new(struct python, 1)) = *parent->python;
	tracee_thread(child, pid, name, now);
}

static void add_used(struct tracee *tracee, uint64_t used_ns, uint64_t now)
{
	tracee->cpu_ns += used_ns;
	tracee->all->accounted_ns += used_ns;
	tracee->sampled_ns = 0;
	tracee->dump->header.cpu_ns += used_ns;
	tracee->dump->header.process_cpu_ns = tracee->cpu_ns;
	tracee->dump->header.last_ns = MAX(tracee->dump->header.last_ns, now);
}

static void explain_system_time(struct image_dump *image)
{
	image_dump_note(
		image,
		"System time has no stacks, and is under " SYSTEM_TIME
		": sampling it from outside needs root, CAP_PERFMON or kernel.perf_event_paranoid of at most 1.");
}

void tracees_add_unread(struct tracees *all, uint64_t used_ns)
{
	struct image_dump *image = all->last_named;
	uint64_t system_ns = MIN(used_ns, subtract_or_zero(all->reaped_system_ns, all->read_system_ns));

	image->header.cpu_ns += used_ns;
	if (!all->lacks_system_time)
		return;
	if (system_ns)
		image_dump_sample(image,
		                  &(struct outside_sample){
					  image->header.last_ns, system_ns, plan_sampled_event(&all->plan),
					  SELFPROF_SAMPLE_BITS(0, SELFPROF_STATE_KERNEL), .thread = 1,
					  .frame = image_dump_phase(image, "[system time of children]")});
	if (used_ns > all->accounted_ns / 20)
		explain_system_time(image);
}

/* It is known only for the whole process, and goes to the first thread. */
static void add_system_time(struct tracee *tracee, uint64_t system_ns, uint64_t now)
{
	struct traced_thread *first = g_hash_table_lookup(tracee->threads, GINT_TO_POINTER(tracee->pid));
	struct outside_sample sample = {now, subtract_or_zero(system_ns, tracee->system_ns),
	                                plan_sampled_event(&tracee->all->plan),
	                                SELFPROF_SAMPLE_BITS(0, SELFPROF_STATE_KERNEL), .thread = 1};

	tracee->system_ns += sample.weight;
	if (!sample.weight)
		return;
	sample.frame = image_dump_phase(tracee->dump, SYSTEM_TIME);
	if (first)
		traced_thread_emit(first, sample);
	else
		image_dump_sample(tracee->dump, &sample);
	if (tracee->dump->header.cpu_ns < 20 * sample.weight)
		explain_system_time(tracee->dump);
}

/* False if it is gone. */
static bool read_account(struct tracee *tracee, uint64_t now, struct proc_stat *stat)
{
	uint64_t cpu_ns = proc_cpu_ns(tracee->pid);

	if (!cpu_ns || !proc_read_stat(tracee->pid, stat))
		return false;
	if (tracee->all->lacks_system_time)
		add_system_time(tracee, stat->system_ns, now);
	add_used(tracee, subtract_or_zero(cpu_ns, tracee->cpu_ns), now);
	if (tracee->is_named)
		tracee->all->reaped_system_ns +=
			subtract_or_zero(stat->children_system_ns, tracee->children_system_ns);
	tracee->children_system_ns = stat->children_system_ns;
	return true;
}

static bool deserves_dump(const struct tracee *tracee)
{
	return tracee->dump->samples || tracee->dump->path || tracee->dump->header.lost || tracee->is_named;
}

bool tracee_refresh(struct tracee *tracee, uint64_t now)
{
	struct proc_stat stat;
	bool is_there = read_account(tracee, now, &stat);

	if (deserves_dump(tracee))
		image_dump_flush(tracee->dump);
	return is_there && (stat.state != 'Z' || stat.threads > 1);
}

static void end_image(struct tracee *tracee, enum selfprof_dump_state state, bool is_wanted)
{
	struct tracees *all = tracee->all;

	tracee->dump->header.state = state;
	if (is_wanted)
		image_dump_flush(tracee->dump);
	else
		all->accounted_ns -= tracee->dump->header.cpu_ns;
	if (is_wanted && tracee->is_named) {
		g_clear_pointer(&all->last_named, image_dump_free);
		all->last_named = tracee->dump;
	} else {
		image_dump_free(tracee->dump);
	}
	g_hash_table_remove_all(tracee->threads);
	g_clear_pointer(&tracee->python, g_free);
}

/* The clock cannot say which image used what since it was last read, but the samples can. */
void tracee_exec(struct tracee *tracee, const char *name, uint64_t now)
{
	pid_t ppid = (pid_t)tracee->dump->header.ppid;

	add_used(tracee, tracee->sampled_ns, now);
	end_image(tracee, SELFPROF_DUMP_EXECED, tracee->dump->samples || tracee->dump->path);
	foreign_space_reset(tracee->space);
	begin_image(tracee, ppid, 0, now);
	identify(tracee, name);
	tracee_thread(tracee, tracee->pid, name, now);
}

void tracee_finish(struct tracee *tracee, uint64_t now, bool has_ended)
{
	struct proc_stat stat;

	if (!read_account(tracee, now, &stat)) {
		add_used(tracee, tracee->sampled_ns, now);
		tracee->all->has_estimates = true;
	}
	tracee->all->read_system_ns += has_ended && !tracee->is_named ? tracee->system_ns : 0;
	tracee->all->has_estimates |= !deserves_dump(tracee) && tracee->dump->header.cpu_ns;
	end_image(tracee, has_ended ? SELFPROF_DUMP_OPEN : SELFPROF_DUMP_DETACHED, deserves_dump(tracee));
	g_hash_table_remove(tracee->all->processes, GINT_TO_POINTER(tracee->pid));
	g_hash_table_unref(tracee->threads);
	foreign_space_free(tracee->space);
	g_free(tracee);
}

static void describe(struct traced_thread *thread, uint64_t now)
{
	image_dump_thread(thread->process->dump, thread->id, thread->tid, thread->start_ns, now,
	                  thread->name);
	thread->is_described = true;
}

struct traced_thread *tracee_thread(struct tracee *tracee, pid_t tid, const char *name, uint64_t now)
{
	struct traced_thread *thread = g_hash_table_lookup(tracee->threads, GINT_TO_POINTER(tid));
	g_autofree char *current = thread || name ? NULL : proc_read(tracee->pid, NULL, "task/%d/comm", tid);

	if (thread)
		return thread;
	thread = g_malloc0(sizeof(*thread) + tracee->all->rings * sizeof(*thread->events));
	thread->process = tracee;
	thread->tid = tid;
	thread->id = ++tracee->last_thread_id;
	thread->start_ns = now;
	g_strlcpy(thread->name, name ? name : current ? g_strchomp(current) : "", sizeof(thread->name));
	g_hash_table_insert(tracee->threads, GINT_TO_POINTER(tid), thread);
	/* A thread that comes and goes unsampled leaves nothing in the dump. */
	if (!name || tid == tracee->pid)
		describe(thread, now);
	return thread;
}

void traced_thread_rename(struct traced_thread *thread, const char *name, uint64_t now)
{
	g_strlcpy(thread->name, name, sizeof(thread->name));
	if (thread->is_described)
		describe(thread, now);
}

void traced_thread_emit(struct traced_thread *thread, struct outside_sample sample)
{
	if (!thread->is_described)
		describe(thread, sample.time_ns);
	sample.thread = thread->id;
	image_dump_sample(thread->process->dump, &sample);
}

void traced_thread_end(struct traced_thread *thread, uint64_t now)
{
	if (thread->is_described)
		image_dump_thread_exit(thread->process->dump, thread->id, now, thread->sampled_ns);
	g_hash_table_remove(thread->process->threads, GINT_TO_POINTER(thread->tid));
}
