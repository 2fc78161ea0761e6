/* Records other processes by perf events, into dumps like the library's. They get no signal and are never
 * stopped, and their events end with this process. */
#ifndef SELFPROF_TOOL_RECORDER_H
#define SELFPROF_TOOL_RECORDER_H

#include "common/settings/settings.h"
#include <glib.h>
#include <sys/types.h>

struct recorder;

/* Warns, in one line each, of settings that cannot be had. `asks_heap` is one more such. */
struct recorder *recorder_new(const struct settings *settings, bool asks_heap, GError **error);

/* Of these two, one is called once: for processes that run, which proc_check_target has passed; or for a
 * child that is about to exec. */
bool recorder_attach(struct recorder *recorder, const GArray *pids, const char *folder, GError **error);
bool recorder_await_exec(struct recorder *recorder, pid_t pid, const char *folder, GError **error);

/* Does a few milliseconds' work, or waits for as long. False once the time is up, or all have ended. */
bool recorder_step(struct recorder *recorder);

/* Completes the dumps, and frees the recorder. */
void recorder_finish(struct recorder *recorder);

#endif
