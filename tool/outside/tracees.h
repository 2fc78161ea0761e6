/* The processes and threads that are being recorded, from birth to exec to exit, and their CPU time. */
#ifndef SELFPROF_TOOL_TRACEES_H
#define SELFPROF_TOOL_TRACEES_H

#include "common/python/splice.h"
#include "outside/image_dump.h"

/* See outside_waits.c. */
struct wait_tally {
	uint64_t looked_ns, run_ns, runnable_ns, emitted_ns;
	int64_t unplaced_ns;
	bool is_blocked;
	struct outside_sample wait; /* where it is blocked */
};

struct traced_thread {
	struct tracee *process;
	pid_t tid;
	uint32_t id;
	uint64_t start_ns, sampled_ns;
	char name[16];
	bool is_described;
	uint32_t last_frame, last_bits; /* of its latest sample */
	struct wait_tally waits;
	uintptr_t handle; /* see splice_python; 0 until it is needed */
	struct python_hint python;
	uint64_t events[]; /* for each ring, the one event whose records count */
};

struct tracee {
	struct tracees *all;
	pid_t pid;
	bool is_named; /* by the user, or is the command: it gets a dump even with no samples */
	bool is_gone;  /* at the last refresh */
	struct foreign_space *space;
	struct image_dump *dump;
	GHashTable *threads; /* by tid */
	uint32_t last_thread_id;
	/* The kernel's account as last read, and what has been sampled since. */
	uint64_t cpu_ns, system_ns, children_system_ns, sampled_ns;
	struct python *python; /* or NULL */
};

struct tracees {
	struct dump_plan plan;
	GHashTable *processes; /* by pid */
	unsigned rings;
	bool lacks_system_time; /* the event may not sample the kernel */
	uint64_t accounted_ns;  /* the CPU time in all dumps */
	bool has_estimates;     /* of that, for processes that were gone before their clocks were read */
	/* System time of children: as the named have waited for it, and as it was read from those that have
	 * ended. */
	uint64_t reaped_system_ns, read_system_ns;
	GPtrArray *notes;              /* for every dump */
	struct image_dump *last_named; /* the latest that has ended of a process that was named, or NULL */
};

static inline struct tracee *tracees_find(const struct tracees *all, pid_t pid)
{
	return g_hash_table_lookup(all->processes, GINT_TO_POINTER(pid));
}

/* One that is running already, as /proc has it. `is_named` is as above. */
struct tracee *tracees_adopt(struct tracees *all, pid_t pid, uint64_t now, bool is_named);
void tracees_fork(struct tracee *parent, pid_t pid, const char *name, uint64_t now);
void tracee_exec(struct tracee *tracee, const char *name, uint64_t now);
/* Frees it. It has ended, or else is left to run. */
void tracee_finish(struct tracee *tracee, uint64_t now, bool has_ended);

/* At the end. Puts in a dump the CPU time of processes that were gone before their clocks were read. */
void tracees_add_unread(struct tracees *all, uint64_t used_ns);

/* Reads its CPU time and writes its dump. False if it turns out to be gone. */
bool tracee_refresh(struct tracee *tracee, uint64_t now);

/* Adds the thread if it is new. With no name, that is read from /proc. */
struct traced_thread *tracee_thread(struct tracee *tracee, pid_t tid, const char *name, uint64_t now);
void traced_thread_rename(struct traced_thread *thread, const char *name, uint64_t now);
void traced_thread_emit(struct traced_thread *thread, struct outside_sample sample);
/* Frees it. */
void traced_thread_end(struct traced_thread *thread, uint64_t now);

#endif
