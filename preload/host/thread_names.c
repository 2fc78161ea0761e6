/* Records a thread's name when the host sets it. */
#include <pthread.h>

#include "base/process.h"
#include "base/text.h"
#include "host/override.h"
#include "host/threads.h"
#include "profiler.h"
#include "sample/records.h"

/* The name is set for another thread as often as for the caller, and that one may never run again. */
static void record_name(pthread_t handle, const char *name)
{
	struct thread *self = this_thread;

	if (!self || self->ended || !profiler_is_on() || !process_is_ours())
		return;
	signal_mask before = signals_block_all();
	lock_take(&threads_lock);
	struct thread *named = self->handle == handle ? self : NULL;
	for (unsigned slot = 0; slot < threads_slot_count() && !named; slot++)
		named = threads_at(slot) && threads_at(slot)->handle == handle ? threads_at(slot) : NULL;
	if (named) {
		text_format(named->name, sizeof named->name, "%s", name);
		writer_follow(&self->writer);
		records_thread(&self->writer, named, clock_now());
	}
	lock_release(&threads_lock);
	signals_restore(before);
}

void threads_renamed(const char *name)
{
	record_name(pthread_self(), name);
}

OVERRIDE(int, pthread_setname_np, (pthread_t handle, const char *name))
{
	int error = NEXT_OF(pthread_setname_np)(handle, name);

	if (error == 0)
		record_name(handle, name);
	return error;
}
