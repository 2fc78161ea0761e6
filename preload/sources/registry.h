/* Calls each source in turn. source.h says what the calls mean. */
#ifndef SELFPROF_SOURCES_REGISTRY_H
#define SELFPROF_SOURCES_REGISTRY_H

#include "sources/source.h"

bool sources_take_event(const struct event_spec *spec, bool only_clocks, enum log_level level);
void sources_configure(void);

void sources_review(enum log_level level);
void sources_open(enum log_level level);
void sources_begin(struct writer *writer);
void sources_flush(bool ends);
void sources_renew(void);
void sources_after_fork(void);

void sources_thread_begin(struct thread *thread, bool is_new);
void sources_thread_end(struct thread *thread, uint64_t cpu_ns);
void sources_summon(struct thread *thread);
void sources_revoke(struct thread *thread);

bool sources_need_service(void);
uint64_t sources_serve(struct writer *writer, uint64_t now, bool first);

/* Safe in a signal handler. */
void sources_update(struct thread *thread, bool recording, uint64_t now);
bool sources_sent(const siginfo_t *info, bool shared);
int sources_collect(struct thread *thread, bool on_tick, uint64_t now, struct charge charges[MOST_CHARGES]);
void sources_close(struct thread *thread);

/* sources_update, as of this moment. */
void sources_update_now(struct thread *thread);

#endif
