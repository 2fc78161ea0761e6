/* What a source of samples or counts provides. Any member may be NULL, and signals are blocked in all but the
 * first two. A source keeps its own state, with thread_reserve_state for its part of each thread. */
#ifndef SELFPROF_SOURCES_SOURCE_H
#define SELFPROF_SOURCES_SOURCE_H

#include "capture/thread.h"
#include "common/base/log.h"
#include "common/event/names.h"

/* `level` is that of complaints, which only a run's first image makes aloud. */
struct source {
	/* Adds the event to the table if it is of this source's kind. `only_clocks` says that no other kind
	 * is counted. */
	bool (*take_event)(const struct event_spec *spec, bool only_clocks, enum log_level level);
	/* Once all events are known, and before any thread's record is made. */
	void (*configure)(void);

	/* After an image's first thread has tried its events: gives up on those that failed, and says why. */
	void (*review)(enum log_level level);
	/* In a new image or a forked child: before the first dump's preamble, and after it. */
	void (*open)(enum log_level level);
	void (*begin)(struct writer *writer);
	/* Brings the dump up to date: the program has just started or stopped recording, or else the image
	 * `ends`. */
	void (*flush)(struct writer *writer, uint64_t now, bool ends);
	/* The host has disabled every perf event that the calling thread opened, and did not mean ours. */
	void (*renew)(void);
	/* In a forked child, before anything else. */
	void (*after_fork)(void);

	/* Before a thread is registered, perhaps by another. `is_new` says that its clocks start at zero. */
	void (*thread_begin)(struct thread *thread, bool is_new);
	/* By the thread itself, which has used this much CPU time. */
	void (*thread_end)(struct thread *thread, uint64_t cpu_ns);
	/* From another thread: has this one signalled when it next runs. */
	void (*summon)(struct thread *thread);
	/* From another thread, while this one may be in its handler: ends its signals for good. */
	void (*revoke)(struct thread *thread);

	/* On the service thread, which exists if any source needs it. Does what is due, and returns when to
	 * be called again. */
	bool (*needs_service)(void);
	uint64_t (*serve)(struct writer *writer, uint64_t now, bool first);
};

/* Weight that has built up on an event, and that the interrupted stack is to bear. */
struct charge {
	uint64_t weight;
	uint8_t event, bits;
};

#define MOST_CHARGES (MOST_EVENTS + 2)

/* The part of a source that signals threads. It is apart because the handler can reach all of it. No member
 * may be NULL, and a thread's signals are its own business once it runs. */
struct source_signals {
	/* Opens, closes or reopens whatever differs from what is now asked. */
	void (*update)(struct thread *thread, bool recording, uint64_t now);
	/* Whether this source sent a signal to the calling thread. `shared` says that the host may send it
	 * too. */
	bool (*sent)(const siginfo_t *info, bool shared);
	/* Stores what has built up since the last call, and returns how many. */
	int (*collect)(struct thread *thread, bool on_tick, uint64_t now, struct charge *charges);
	/* A signal may still be pending afterwards. */
	void (*close)(struct thread *thread);
};

#endif
