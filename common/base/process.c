/* Gathers the facts in process.h. */
#include "common/base/process.h"

#include <sys/auxv.h>
#include <sys/prctl.h>

#include "common/base/dynamic.h"
#include "common/base/text.h"

struct process process;

void process_init(void)
{
	process.pid = sys_getpid();
	process.page_size = getauxval(AT_PAGESZ);
	process.vdso = getauxval(AT_SYSINFO_EHDR);
	process.loader = _r_debug.r_ldbase;
	process.program_headers = getauxval(AT_PHDR);
	process.entry = getauxval(AT_ENTRY);
	const char *path = (const char *)getauxval(AT_EXECFN);
	text_format(process.started_as, sizeof process.started_as, "%s", path ? path : "");

	/* The vDSO's own entry, because libc's may be replaced by one that fakes the time or takes a lock. */
	for (const struct link_map *map = _r_debug.r_map; map && process.vdso; map = map->l_next) {
		if ((uintptr_t)map->l_ld - process.vdso < 4 * process.page_size) {
			struct dynamic vdso = dynamic_open(map->l_addr, map->l_ld);

			process.clock_gettime = dynamic_find(&vdso, ARCH_VDSO_CLOCK);
			break;
		}
	}
}

void process_check_clock(void)
{
	int counter = PR_TSC_ENABLE;

	if (sys(prctl, PR_GET_TSC, &counter) == 0 && counter == PR_TSC_SIGSEGV)
		process_avoid_vdso_clock();
}
