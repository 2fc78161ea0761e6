/* A tracer would take each sample's SIGTRAP for an exec or a breakpoint. */
#include <stdarg.h>
#include <sys/ptrace.h>

#include "overrides/override.h"
#include "signals/migration.h"

OVERRIDE(long, ptrace, (enum __ptrace_request request, ...))
{
	va_list rest;

	va_start(rest, request);
	pid_t pid = va_arg(rest, pid_t);
	void *address = va_arg(rest, void *), *data = va_arg(rest, void *);
	va_end(rest);
	if (request == PTRACE_TRACEME)
		signals_host_wants(SIGTRAP);
	return NEXT_OF(ptrace)(request, pid, address, data);
}
