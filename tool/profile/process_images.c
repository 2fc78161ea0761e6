/* Joins dumps into process images and threads, and images into a tree. */
#include "base/readable.h"
#include "profile/loading.h"
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

struct process_joiner {
	GHashTable *images;  /* host, pid and start -> process */
	GHashTable *by_pid;  /* host and pid -> its latest image so far */
	GHashTable *threads; /* process and thread id -> thread */
	uint32_t *sequences; /* of each process's latest dump */
	size_t sequence_count;
};

struct process_joiner *joiner_new(void)
{
	struct process_joiner *joiner = g_new0(struct process_joiner, 1);

	joiner->images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	joiner->by_pid = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	joiner->threads = index_map_new();
	return joiner;
}

static char *key_of(const struct dump *dump, uint32_t pid, uint64_t start_ns)
{
	return g_strdup_printf("%" PRIu32 " %" PRIu64 " %s", pid, start_ns, dump->process.host);
}

static uint32_t find(GHashTable *table, const struct dump *dump, uint32_t pid, uint64_t start_ns)
{
	g_autofree char *key = key_of(dump, pid, start_ns);

	return index_find(table, key);
}

bool joiner_has(const struct process_joiner *joiner, const struct dump *dump)
{
	uint32_t process = find(joiner->images, dump, dump->header.pid, dump->header.image_start_ns);

	return process != INDEX_MISSING && joiner->sequences[process] >= dump->header.sequence;
}

static const char *command_of(struct profile *profile, const struct dump_process *process)
{
	g_autoptr(GString) command = g_string_new(NULL);

	for (const char *word = process->arguments; word < process->arguments + process->arguments_size;
	     word += strlen(word) + 1) {
		g_autofree char *quoted = text_shell_word(word);

		g_string_append_printf(command, "%s%s", command->len ? " " : "", quoted);
	}
	return profile_text(profile, command->len ? command->str : process->program);
}

static bool can_rerun(const struct dump_process *process)
{
	const size_t most_kept = 2047; /* the library cuts longer arguments off */

	for (size_t at = 0; at < process->arguments_size; at += strlen(process->arguments + at) + 1)
		if (!text_is_safe(process->arguments + at))
			return false;
	return process->arguments_size && process->arguments_size < most_kept &&
	       text_is_safe(process->directory);
}

/* An exec that bypasses libc leaves no record, but the process keeps its parent and its CPU clock. */
static bool is_replaced_by(const struct profile_process *earlier, const struct selfprof_dump_header *header)
{
	if (header->flags & SELFPROF_DUMP_FORKED)
		return false;
	if (earlier->ending != ENDING_ABRUPT && earlier->ending != ENDING_UNSEEN)
		return earlier->ending == ENDING_EXECED;
	return earlier->process_cpu_ns && earlier->process_cpu_ns <= header->cpu_before_ns &&
	       earlier->ppid == header->ppid && !earlier->reaped_ns;
}

static uint32_t add_process(struct process_joiner *joiner, const struct merge *merge)
{
	struct profile *profile = merge->profile;
	const struct dump *dump = merge->dump;
	const struct selfprof_dump_header *header = &dump->header;
	uint32_t earlier = find(joiner->by_pid, dump, header->pid, 0), index;
	struct profile_process process = {
		.program = profile_text(profile, dump->process.program),
		.executable = profile_text(profile, dump->process.executable),
		.host = profile_text(profile, dump->process.host),
		.directory = profile_text(profile, dump->process.directory),
		.kernel = profile_text(profile, dump->process.kernel),
		.library_version = profile_text(profile, dump->process.library_version),
		.command = command_of(profile, &dump->process),
		.can_rerun = can_rerun(&dump->process),
		.pid = header->pid,
		.ppid = header->ppid,
		.uid = dump->process.uid,
		.machine = header->machine,
		.rank = dump->process.rank,
		.parent = find(joiner->by_pid, dump, header->ppid, 0),
		.previous = PROFILE_NONE,
		.flags = header->flags,
		.start_ns = merge_time(merge, header->start_ns),
		.run_id = header->run_id,
		.clock = PROFILE_NONE,
		.selected = true,
	};

	process.children_before_ns = dump->process.children_before_ns;
	if (header->sequence == 0) {
		process.cpu_before_ns = header->cpu_before_ns;
		process.start_cost_ns = dump->process.start_cost_ns;
	}
	if (earlier != INDEX_MISSING && is_replaced_by(&profile->processes[earlier], header)) {
		profile->processes[earlier].ending = ENDING_EXECED;
		process.previous = earlier;
		process.parent = profile->processes[earlier].parent;
	}
	process.end_ns = process.start_ns;
	index = ARRAY_ADD(profile->processes, profile->process_count, process);
	ARRAY_ADD(joiner->sequences, joiner->sequence_count, header->sequence);
	index_store(joiner->by_pid, key_of(dump, header->pid, 0), index);
	return index_store(joiner->images, key_of(dump, header->pid, header->image_start_ns), index);
}

static enum ending ending_of(const struct dump *dump)
{
	switch (dump->header.state) {
	case SELFPROF_DUMP_EXITED:
		return ENDING_EXITED;
	case SELFPROF_DUMP_EXECED:
		return ENDING_EXECED;
	case SELFPROF_DUMP_SNAPSHOT:
	case SELFPROF_DUMP_DETACHED:
		return ENDING_RUNNING;
	case SELFPROF_DUMP_OPEN:
		if (dump->header.reaped_ns && WIFEXITED(dump->header.wait_status))
			return ENDING_EXITED;
		if (dump->live && !dump->header.reaped_ns)
			return ENDING_RUNNING;
		return dump->header.flags & SELFPROF_DUMP_EXITS_UNSEEN && !dump->header.reaped_ns
		               ? ENDING_UNSEEN
		               : ENDING_ABRUPT;
	default:
		return ENDING_UNKNOWN;
	}
}

/* On the dump's clock. */
static uint64_t now_of(const struct selfprof_dump_header *header)
{
	return header->start_ns + subtract_or_zero(g_get_real_time() * 1000, header->start_realtime_ns);
}

static void extend_process(struct profile_process *process, const struct merge *merge)
{
	const struct selfprof_dump_header *header = &merge->dump->header;

	process->ending = ending_of(merge->dump);
	process->exit_status = header->exit_status;
	if (header->reaped_ns) {
		if (header->state == SELFPROF_DUMP_OPEN && WIFEXITED(header->wait_status))
			process->exit_status = WEXITSTATUS(header->wait_status);
		process->fatal_signal = WIFSIGNALED(header->wait_status) ? WTERMSIG(header->wait_status) : 0;
		process->exit_by_parent = header->state == SELFPROF_DUMP_OPEN;
		process->reaped_ns = merge_time(merge, header->reaped_ns);
		process->reaped_user_ns = header->reaped_user_ns;
		process->reaped_system_ns = header->reaped_system_ns;
	}
	process->process_cpu_ns = MAX(process->process_cpu_ns, header->process_cpu_ns);
	process->children_cpu_ns = MAX(process->children_cpu_ns, header->children_cpu_ns);
	process->preemptions = MAX(process->preemptions, header->preemptions);
	process->page_faults = MAX(process->page_faults, header->page_faults);
	process->throttles += header->throttles;
	process->stop = header->stop ? header->stop : process->stop;
	process->end_ns = MAX(process->end_ns, merge_time(merge, header->last_ns));
	process->paused = header->control == SELFPROF_CONTROL_STOPPED ||
	                  (header->control == SELFPROF_CONTROL_TIMED && header->until_ns &&
	                   header->until_ns != UINT64_MAX && now_of(header) > header->until_ns);
	process->read_ns = merge->dump->live && !process->paused ? merge_time(merge, now_of(header)) : 0;
	process->cpu_ns += header->cpu_ns;
	process->handler_ns += header->handler_ns;
	process->handler_calls += header->handler_calls;
	process->service_ns += header->service_ns;
	process->lost += header->lost;
	process->controlled |= header->control != SELFPROF_CONTROL_TIMED || header->from_ns ||
	                       (header->until_ns && header->until_ns != UINT64_MAX);
}

static uint32_t join_thread(struct process_joiner *joiner, const struct merge *merge,
                            const struct dump_thread *raw)
{
	struct profile *profile = merge->profile;
	struct profile_process *process = &profile->processes[merge->process];
	uint64_t key = index_pair(merge->process, raw->id);
	uint32_t index = index_map_get(joiner->threads, key);
	struct profile_thread *thread;

	if (index == INDEX_MISSING)
		index = index_map_put(
			joiner->threads, key,
			ARRAY_ADD(profile->threads, profile->thread_count,
		                  (struct profile_thread){.name = process->program,
		                                          .process = merge->process,
		                                          .start_ns = MAX(merge_time(merge, raw->start_ns),
		                                                          process->start_ns),
		                                          .selected = true}));
	thread = &profile->threads[index];
	if (raw->tid)
		thread->tid = raw->tid;
	if (*raw->name)
		thread->name = profile_text(profile, raw->name);
	if (raw->exit_ns) {
		thread->ending = ENDING_EXITED;
		thread->end_ns = merge_time(merge, raw->exit_ns);
		thread->cpu_ns = raw->cpu_ns;
		process->end_ns = MAX(process->end_ns, thread->end_ns);
	}
	return index;
}

uint32_t *joiner_add(struct process_joiner *joiner, struct merge *merge)
{
	const struct dump *dump = merge->dump;
	uint32_t *threads = g_new(uint32_t, dump->thread_count);

	merge->process = find(joiner->images, dump, dump->header.pid, dump->header.image_start_ns);
	if (merge->process == INDEX_MISSING)
		merge->process = add_process(joiner, merge);
	if (dump->header.sequence - joiner->sequences[merge->process] > 1) {
		g_autofree char *gap = g_strdup_printf(
			"process %" PRIu32 " has a gap: some of its dumps are not among the inputs",
			dump->header.pid);

		profile_add_sentence(merge->profile, merge->profile->notes, gap);
		merge->profile->processes[merge->process].has_gap = true;
	}
	joiner->sequences[merge->process] = dump->header.sequence;
	extend_process(&merge->profile->processes[merge->process], merge);
	merge_titles(merge);
	for (size_t i = 0; i < dump->thread_count; i++)
		threads[i] = join_thread(joiner, merge, &dump->threads[i]);
	return threads;
}

void joiner_finish(struct process_joiner *joiner, struct profile *profile)
{
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		struct profile_thread *thread = &profile->threads[i];
		const struct profile_process *process = &profile->processes[thread->process];
		bool in_order = process->ending == ENDING_EXITED || process->ending == ENDING_EXECED;

		if (thread->ending != ENDING_EXITED) {
			thread->ending = in_order ? ENDING_WITH_PROCESS : process->ending;
			thread->end_ns = process->end_ns;
		}
		thread->start_ns = MIN(thread->start_ns, thread->end_ns);
	}
	profile_settle_titles(profile);
	g_hash_table_unref(joiner->images);
	g_hash_table_unref(joiner->by_pid);
	g_hash_table_unref(joiner->threads);
	g_free(joiner->sequences);
	g_free(joiner);
}

const char *ending_name(enum ending ending)
{
	return (const char *const[]){"running", "exited",  "exec",   "with-process",
	                             "abrupt",  "unknown", "unknown"}[ending];
}
