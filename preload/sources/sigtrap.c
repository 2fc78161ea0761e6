/* Says where sigtrap may be used, and knows its signals. */
#include "sources/sigtrap.h"

#include "capture/preamble.h"
#include "common/event/perf.h"

/* Until 5.19 the signal is forced, and so ends a thread that has it blocked. Until 6.11 it comes by the same
 * second interrupt as SIGIO, and one that is under way at an exec or exit can leak its event. */
#define SOUND_SINCE 611
#define OUR_DATA 0x73656c6670726f66 /* the host may have such events too */

/* An overflow inside the system call that frees the event can hang the thread, as late as Linux 6.14. A
 * hardware event can skid into the kernel. */
bool sigtrap_suits(const struct perf_event_attr *attr)
{
	return settings.signal == SIGTRAP && attr->exclude_kernel && attr->type == PERF_TYPE_SOFTWARE;
}

static const char *obstacle(bool debugged)
{
	if (debugged || profiler.under_valgrind)
		return "under a debugger";
	if (settings.source == SOURCE_TIMER || profiler.perf_forbidden)
		return "without perf events";
	if (kernel_version(preamble.system.release) < SOUND_SINCE || settings_lack(FACILITY_REMOVE_ON_EXEC))
		return "before Linux 6.11";
#ifdef PERF_ATTR_SIZE_VER7
	return NULL;
#else
	return "by a library built with headers from before Linux 5.13";
#endif
}

void sigtrap_review(bool debugged, enum log_level level)
{
	const char *why = obstacle(debugged);

	if (why) {
		log_line(level, "SIGTRAP is not used %s, so samples come by SIGIO", why);
		note(NULL, "SIGTRAP is not used %s, so samples came by SIGIO there.", why);
		settings.signal = SIGIO;
	}
}

bool sigtrap_arm(struct thread *thread, struct perf_event_attr *attr)
{
	if (likely(!sigtrap_suits(attr)))
		return false;
	if (thread->signal != SIGTRAP) {
		note(thread->described ? &thread->writer : NULL,
		     "The program uses SIGTRAP itself, so from then on samples came by an ordinary signal, at its higher cost.");
		return false;
	}
#ifdef PERF_ATTR_SIZE_VER7
	attr->sigtrap = 1;
	attr->sig_data = OUR_DATA;
#endif
	return true;
}

/* The data follows the address, in a field that libc does not name. */
bool sigtrap_sent(const siginfo_t *info)
{
	uint64_t data;

	memcpy(&data, (const char *)&info->si_addr + sizeof info->si_addr, sizeof data);
	return info->si_code == SIGTRAP_FROM_PERF && data == OUR_DATA;
}
