/* Control of the profiler from inside the program: regions, snapshots, labels and marks.
 *
 * The SELFPROF_* variables apply as they do to a preloaded run. Functions return 0 or a negative errno.
 *
 * Define SELFPROF_OPTIONAL before including this header, and the program need not be linked with the
 * library: each call reaches it when it is preloaded, and otherwise does nothing and returns -ENOSYS
 * (selfprof_status, SELFPROF_STATUS_OFF). Its arguments are then not evaluated.
 */
#ifndef SELFPROF_PROFILE_H
#define SELFPROF_PROFILE_H

#include <stddef.h>
#include <stdint.h>

#ifdef SELFPROF_OPTIONAL
#include <dlfcn.h>
#include <errno.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A thread's labels, as "key=value" with one byte after each, fit in this many bytes. */
#define SELFPROF_LABEL_SPACE 248

enum selfprof_status {
	SELFPROF_STATUS_OFF, /* never started */
	SELFPROF_STATUS_PAUSED,
	SELFPROF_STATUS_RECORDING,
};

#pragma GCC visibility push(default)

/* Starts or resumes recording on every thread. The first call opens the run's folder. */
int selfprof_start(void);

/* Pauses recording. What was recorded is already in the dump. */
int selfprof_stop(void);

/* Returns an enum selfprof_status. */
int selfprof_status(void);

/* Copies what this process has recorded so far into `folder`, which is made if missing. */
int selfprof_snapshot(const char *folder);

/* Sets the clock event's rate, in samples a second of CPU time. -ERANGE outside 1 to 20000. */
int selfprof_set_frequency(unsigned hertz);

/* Labels the calling thread's samples from now on; a NULL value removes the key. Both strings are
 * copied, and no system call is made. -ENOSPC when the labels would exceed SELFPROF_LABEL_SPACE. */
int selfprof_label_set(const char *key, const char *value);

/* Removes all of the calling thread's labels. */
int selfprof_label_clear(void);

/* Names this moment on the timeline. Does nothing unless recording. */
int selfprof_mark(const char *name);

#pragma GCC visibility pop

#ifdef SELFPROF_OPTIONAL
/* dlsym is asked once for each call site. Before glibc 2.34, link with -ldl. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own */
#define SELFPROF_CALL_IF_LOADED(function, absent, arguments)                                      \
	__extension__({                                                                           \
		static void *selfprof_found_;                                                     \
		void *selfprof_address_ = __atomic_load_n(&selfprof_found_, __ATOMIC_RELAXED);    \
		if (!selfprof_address_) {                                                         \
			selfprof_address_ = dlsym(NULL, #function);                               \
			selfprof_address_ =                                                       \
				selfprof_address_ ? selfprof_address_ : (void *)&selfprof_found_; \
			__atomic_store_n(&selfprof_found_, selfprof_address_, __ATOMIC_RELAXED);  \
		}                                                                                 \
		selfprof_address_ == (void *)&selfprof_found_                                     \
			? (absent)                                                                \
			: ((__typeof__(&(function)))selfprof_address_)arguments;                  \
	})

/* NOLINTEND(bugprone-macro-parentheses) */

#define selfprof_start() SELFPROF_CALL_IF_LOADED(selfprof_start, -ENOSYS, ())
#define selfprof_stop() SELFPROF_CALL_IF_LOADED(selfprof_stop, -ENOSYS, ())
#define selfprof_status() SELFPROF_CALL_IF_LOADED(selfprof_status, (int)SELFPROF_STATUS_OFF, ())
#define selfprof_snapshot(folder) SELFPROF_CALL_IF_LOADED(selfprof_snapshot, -ENOSYS, (folder))
#define selfprof_set_frequency(hertz) SELFPROF_CALL_IF_LOADED(selfprof_set_frequency, -ENOSYS, (hertz))
#define selfprof_label_set(key, value) SELFPROF_CALL_IF_LOADED(selfprof_label_set, -ENOSYS, (key, value))
#define selfprof_label_clear() SELFPROF_CALL_IF_LOADED(selfprof_label_clear, -ENOSYS, ())
#define selfprof_mark(name) SELFPROF_CALL_IF_LOADED(selfprof_mark, -ENOSYS, (name))
#endif

#ifdef __cplusplus
}
#endif

#endif
