/* Joins dumps into process images and threads, and images into a tree. */
#include "profile/loader.h"
#include <inttypes.h>
#include <string.h>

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

static bool needs_quotes(const char *word)
{
	for (const char *at = word; *at; at++)
		if (!g_ascii_isalnum(*at) && !strchr("_-+=/.,:@%^", *at) && !(*at & 0x80))
			return true;
	return !*word;
}

static const char *command_of(struct profile *profile, const struct dump_process *process)
{
	g_autoptr(GString) command = g_string_new(NULL);

	for (const char *word = process->arguments; word < process->arguments + process->arguments_size;
	     word += strlen(word) + 1) {
		g_autofree char *quoted = needs_quotes(word) ? g_shell_quote(word) : NULL;

		g_string_append_printf(command, "%s%s", command->len ? " " : "", quoted ? quoted : word);
	}
	return profile_text(profile, command->len ? command->str : process->program);
}

static uint32_t add_process(struct process_joiner *joiner, const struct merge *merge)
{
	struct profile *profile = merge->profile;
	const struct dump *dump = merge->dump;
	const struct selfprof_dump_header *header = &dump->header;
	uint32_t earlier = find(joiner->by_pid, dump, header->pid, 0), index;
	struct process process = {
		.program = profile_text(profile, dump->process.program),
		.executable = profile_text(profile, dump->process.executable),
		.host = profile_text(profile, dump->process.host),
		.directory = profile_text(profile, dump->process.directory),
		.kernel = profile_text(profile, dump->process.kernel),
		.library_version = profile_text(profile, dump->process.library_version),
		.command = command_of(profile, &dump->process),
		.pid = header->pid,
		.ppid = header->ppid,
		.uid = dump->process.uid,
		.machine = header->machine,
		.rank = dump->process.rank,
		.parent = find(joiner->by_pid, dump, header->ppid, 0),
		.previous = PROFILE_NONE,
		.flags = header->flags,
		.start_ns = merge_time(merge, header->start_ns),
		.selected = true,
	};

	if (earlier != INDEX_MISSING && profile->processes[earlier].ending == ENDING_EXECED &&
	    !(header->flags & SELFPROF_DUMP_FORKED)) {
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
	case SELFPROF_DUMP_ROTATED:
		return ENDING_UNKNOWN;
	case SELFPROF_DUMP_SNAPSHOT:
		return ENDING_RUNNING;
	default:
		return dump->live ? ENDING_RUNNING : ENDING_ABRUPT;
	}
}

static void extend_process(struct process *process, const struct merge *merge)
{
	const struct selfprof_dump_header *header = &merge->dump->header;

	process->ending = ending_of(merge->dump);
	process->exit_status = header->exit_status;
	process->stop = header->stop ? header->stop : process->stop;
	process->end_ns = MAX(process->end_ns, merge_time(merge, header->last_ns));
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
	struct process *process = &profile->processes[merge->process];
	uint64_t key = index_pair(merge->process, raw->id);
	uint32_t index = index_map_get(joiner->threads, key);
	struct thread *thread;

	if (index == INDEX_MISSING)
		index = index_map_put(
			joiner->threads, key,
			ARRAY_ADD(profile->threads, profile->thread_count,
		                  (struct thread){.name = process->program,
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
	}
	joiner->sequences[merge->process] = dump->header.sequence;
	extend_process(&merge->profile->processes[merge->process], merge);
	for (size_t i = 0; i < dump->thread_count; i++)
		threads[i] = join_thread(joiner, merge, &dump->threads[i]);
	return threads;
}

void joiner_finish(struct process_joiner *joiner, struct profile *profile)
{
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		struct thread *thread = &profile->threads[i];
		const struct process *process = &profile->processes[thread->process];
		bool in_order = process->ending == ENDING_EXITED || process->ending == ENDING_EXECED;

		if (thread->ending != ENDING_EXITED) {
			thread->ending = in_order ? ENDING_WITH_PROCESS : process->ending;
			thread->end_ns = process->end_ns;
		}
		thread->start_ns = MIN(thread->start_ns, thread->end_ns);
	}
	g_hash_table_unref(joiner->images);
	g_hash_table_unref(joiner->by_pid);
	g_hash_table_unref(joiner->threads);
	g_free(joiner->sequences);
	g_free(joiner);
}

const char *ending_name(enum ending ending)
{
	return (const char *const[]){
		"running", "exited", "exec", "with-process", "abrupt", "unknown"}[ending];
}
