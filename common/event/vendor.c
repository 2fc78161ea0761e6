/* The CPU vendors' event names, from libpfm4, which is loaded for one question and unloaded after it. */
#include <errno.h>

#include "common/event/kinds.h"

#if __has_include(<perfmon/pfmlib_perf_event.h>)

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdatomic.h>
#include <string.h>

#include "common/base/sys.h"

#define LIBRARY "libpfm.so.4"
/* The installed library may know more PMUs than the header did. */
#define PMU_LIMIT (PFM_PMU_MAX + 2048)

struct pfm {
	void *handle;
	int saved_errno;
	__typeof__(pfm_initialize) *initialize;
	__typeof__(pfm_terminate) *terminate;
	__typeof__(pfm_strerror) *strerror;
	__typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
	__typeof__(pfm_get_pmu_info) *get_pmu_info;
	__typeof__(pfm_get_event_info) *get_event_info;
	__typeof__(pfm_get_event_next) *get_event_next;
	__typeof__(pfm_get_event_attr_info) *get_event_attr_info;
};

/* libpfm4's state is global. The lock holds a pid, so that a forked child can tell a holder that is gone. */
static _Atomic pid_t holder;

static void lock(void)
{
	pid_t self = sys_getpid();

	while (atomic_exchange(&holder, self) == self)
		sys(sched_yield);
}

static void unload(struct pfm *pfm)
{
	if (pfm->handle)
		dlclose(pfm->handle);
	/* The host must not find our failure as its own. */
	dlerror();
	errno = pfm->saved_errno;
	atomic_store(&holder, 0);
}

#define BIND(pfm, function) \
	((pfm)->function = (__typeof__((pfm)->function))dlsym((pfm)->handle, "pfm_" #function))

static bool load(struct pfm *pfm)
{
	lock();
	pfm->saved_errno = errno;

	/* A host that uses libpfm4 itself, through PAPI say, keeps its copy's state to itself. */
	void *hosts = dlopen(LIBRARY, RTLD_LAZY | RTLD_NOLOAD);

	pfm->handle =
		hosts ? dlmopen(LM_ID_NEWLM, LIBRARY, RTLD_NOW) : dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	if (hosts)
		dlclose(hosts);
	if (pfm->handle && BIND(pfm, initialize) && BIND(pfm, terminate) && BIND(pfm, strerror) &&
	    BIND(pfm, get_os_event_encoding) && BIND(pfm, get_pmu_info) && BIND(pfm, get_event_info) &&
	    BIND(pfm, get_event_next) && BIND(pfm, get_event_attr_info) && pfm->initialize() == PFM_SUCCESS)
		return true;
	unload(pfm);
	return false;
}

/* The tables do not say which events happen only in the kernel, nor how often any does. */
static bool only_in_kernel(const char *name)
{
	static const char parts[][20] = {"hw_interrupts", "hw_int_rcv", "interrupts_taken", "interrupt_taken",
	                                 "ring0"};

	for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
		if (spelling_contains(name, parts[i]))
			return true;
	return false;
}

static uint64_t guess_period(const char *name)
{
	static const struct {
		char part[12];
		uint32_t period;
	} guesses[] = {{"cycles", 2000003}, {"clk", 2000003},  {"interrupt", 101}, {"miss", 10007},
	               {"misp", 10007},     {"inst", 2000003}, {"uops", 2000003}};

	for (size_t i = 0; i < sizeof(guesses) / sizeof(guesses[0]); i++)
		if (spelling_contains(name, guesses[i].part))
			return guesses[i].period;
	return EVENT_USUAL_PERIOD;
}

static int encode(const struct pfm *pfm, const char *name, struct event_spec *spec, struct why why)
{
	/* libpfm4 may have been built with a longer struct than ours. */
	union {
		struct perf_event_attr attr;
		char room[512];
	} out = {.room = {0}};
	pfm_perf_encode_arg_t request = {.attr = &out.attr, .size = sizeof(request)};
	pfm_event_info_t event = {.size = sizeof(event)};
	pfm_pmu_info_t pmu = {.size = sizeof(pmu)};
	int result = pfm->get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);

	/* A wrong unit mask is a misspelt name, and gets the nearest matches like any other. */
	if (result == PFM_ERR_NOTFOUND || result == PFM_ERR_ATTR || result == PFM_ERR_UMASK)
		return -ESRCH;
	if (result != PFM_SUCCESS)
		return refuse(why, EINVAL, "libpfm4 refuses %s: %s; `selfprof list vendor` shows its names",
		              name, pfm->strerror(result));
	spec->attr.type = out.attr.type;
	spec->attr.config = out.attr.config;
	spec->attr.config1 = out.attr.config1;
	spec->attr.config2 = out.attr.config2;
	spec->default_period = guess_period(name);

	bool uncore = pfm->get_event_info(request.idx, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS &&
	              pfm->get_pmu_info(event.pmu, &pmu) == PFM_SUCCESS && pmu.type == PFM_PMU_TYPE_UNCORE;

	if (!uncore && !only_in_kernel(name) && !event_fires_in_kernel(&spec->attr))
		event_exclude_kernel(&spec->attr);
	event_set_name(spec, name);
	return 0;
}

int vendor_find(const char *name, struct event_spec *spec, struct why why)
{
	struct pfm pfm;

	if (!load(&pfm))
		return -ESRCH;

	int result = encode(&pfm, name, spec, why);

	pfm.terminate();
	unload(&pfm);
	return result;
}

static void visit_name(const struct pfm *pfm, const pfm_pmu_info_t *pmu, const char *event, const char *mask,
                       const char *description, event_visitor *visit, void *context)
{
	char name[EVENT_NAME_MAX], unused[1];
	struct event_spec spec = {.attr.size = sizeof(spec.attr)};
	bool plain = pmu->type == PFM_PMU_TYPE_CORE;

	text_format(name, sizeof(name), "%s%s%s%s%s", plain ? "" : pmu->name, plain ? "" : "::", event,
	            *mask ? "." : "", mask);
	/* Some names need a parameter, and mean nothing alone. */
	if (encode(pfm, name, &spec, (struct why){unused, sizeof(unused)}) == 0)
		visit(&(struct event_entry){EVENT_VENDOR, spec.name, "", description ? description : "",
		                            &spec},
		      context);
}

static void visit_event(const struct pfm *pfm, const pfm_pmu_info_t *pmu, int index, event_visitor *visit,
                        void *context)
{
	pfm_event_info_t event = {.size = sizeof(event)};
	bool masked = false;

	if (pfm->get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
		return;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = {.size = sizeof(mask)};

		if (pfm->get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &mask) == PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK) {
			visit_name(pfm, pmu, event.name, mask.name, mask.desc, visit, context);
			masked = true;
		}
	}
	if (!masked)
		visit_name(pfm, pmu, event.name, "", event.desc, visit, context);
}

bool vendor_each(event_visitor *visit, void *context)
{
	struct pfm pfm;

	if (!load(&pfm))
		return false;
	for (int id = 0; id < PMU_LIMIT; id++) {
		pfm_pmu_info_t pmu = {.size = sizeof(pmu)};

		if (pfm.get_pmu_info((pfm_pmu_t)id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		for (int index = pmu.first_event; index >= 0; index = pfm.get_event_next(index))
			visit_event(&pfm, &pmu, index, visit, context);
	}
	pfm.terminate();
	unload(&pfm);
	return true;
}

#else

int vendor_find(const char *name, struct event_spec *spec, struct why why)
{
	(void)name, (void)spec, (void)why;
	return -ESRCH;
}

bool vendor_each(event_visitor *visit, void *context)
{
	(void)visit, (void)context;
	return false;
}

#endif
