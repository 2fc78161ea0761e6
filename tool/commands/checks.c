/* What the trials of `selfprof doctor` share. */
#include "commands/checks.h"
#include "common/base/process.h"

void conclude(struct finding *finding, enum verdict verdict, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_vsnprintf(finding->text, sizeof(finding->text), format, arguments);
	va_end(arguments);
	finding->verdict = verdict;
}

void spin_for(guint64 nanoseconds)
{
	uint64_t until = clock_read(CLOCK_THREAD_CPUTIME_ID) + nanoseconds;

	while (clock_read(CLOCK_THREAD_CPUTIME_ID) < until)
		for (volatile int i = 0; i < 100000; i++) {
		}
}
