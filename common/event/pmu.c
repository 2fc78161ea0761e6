/* Terms between slashes, and the PMUs that give them their meaning in sysfs: `format/` says which bits
 * a term sets, and `events/` holds aliases for lists of terms. */
#include <errno.h>
#include <string.h>

#include "common/event/kernel_files.h"
#include "common/event/kinds.h"

#define ALIAS_MAX 512

/* Folders; each may be a failure. */
struct pmu {
	const char *name;
	int format, events;
};

static __u64 *config_field(const char *name, struct perf_event_attr *attr)
{
	return spelling_same(name, "config")    ? &attr->config
	       : spelling_same(name, "config1") ? &attr->config1
	       : spelling_same(name, "config2") ? &attr->config2
	                                        : NULL;
}

/* `format` is such as "config:0-7,32-35", and takes the value's bits from the lowest up. */
static int place_bits(const char *key, char *format, uint64_t value, struct event_spec *spec, struct why why)
{
	__u64 *field = config_field(spelling_split(&format, ':'), &spec->attr);
	const char *ranges = format;
	uint64_t first, last;
	int width = 0;

	while (field && ranges && files_next_range(&ranges, &first, &last) && last < 64) {
		for (uint64_t bit = first; bit <= last; bit++, value >>= 1, width++)
			*field = (*field & ~(1ULL << bit)) | (value & 1) << bit;
		if (!*ranges)
			return value ? refuse(why, ERANGE, "the value of %s is too large; it has %d bits",
			                      key, width)
			             : 0;
	}
	return refuse(why, EOPNOTSUPP, "the kernel's format for the term %s is not one that selfprof reads",
	              key);
}

static int unknown_term(const struct pmu *pmu, const char *key, struct why why)
{
	struct files_listing listing;
	size_t used = text_format(why.text, why.size, "%s has no term %s; try ", pmu->name, key);

	files_list(&listing, pmu->format);
	for (const char *term; (term = files_next(&listing));)
		used += text_format(why.text + used, why.size - used, "%s, ", term);
	text_format(why.text + used, why.size - used, "period, freq or name");
	return -EINVAL;
}

static int apply_number(const struct pmu *pmu, const char *key, uint64_t value, struct event_spec *spec,
                        struct why why)
{
	char format[128];
	__u64 *field = pmu->format == -ESRCH ? NULL : config_field(key, &spec->attr);

	if (spelling_same(key, "period") || spelling_same(key, "freq")) {
		if (value == 0 || value > INT64_MAX)
			return refuse(why, ERANGE, "%s must be at least 1, and fit in 63 bits", key);
		spec->attr.freq = spelling_same(key, "freq");
		spec->attr.sample_period = value;
	} else if (spelling_same(key, "overwrite") || spelling_same(key, "no-overwrite")) {
		spec->overwrite = spelling_same(key, "overwrite") == (value != 0) ? 1 : -1;
	} else if (field) {
		*field = value;
	} else if (files_take_text(files_open_entry(pmu->format, key), format, sizeof(format)) == 0) {
		return place_bits(key, format, value, spec, why);
	} else {
		return unknown_term(pmu, key, why);
	}
	return 0;
}

static bool has_term(const char *terms, const char *key)
{
	char wanted[64];

	text_format(wanted, sizeof(wanted), "%s=", key);
	return spelling_contains(terms, wanted);
}

/* Inside an alias, `given` is the user's terms that follow it, which must answer its questions ("core=?"). */
static int apply_terms(const struct pmu *pmu, char *terms, const char *given, struct event_spec *spec,
                       struct why why)
{
	int result = 0;

	while (terms && result == 0) {
		char *text = spelling_split(&terms, ','), *key = spelling_split(&text, '='), alias[ALIAS_MAX];
		uint64_t value = 1;

		if (!*key && !text)
			continue;
		text = text ? spelling_trim(text) : NULL;

		const char *end = text ? spelling_number(text, 10, &value) : "";

		if (spelling_same(key, "name") && text && *text)
			text_format(spec->name, sizeof(spec->name), "%s", text);
		else if (given && text && *text == '?')
			result = has_term(given, key)
			                 ? 0
			                 : refuse(why, EINVAL,
			                          "this event needs the term %s=N after its name", key);
		else if (!end || *end)
			result = refuse(why, EINVAL, "%s=%s is not a number; write it as 203 or 0xcb", key,
			                text);
		else if (!text && !given && !strchr(key, '.') &&
		         files_take_text(files_open_entry(pmu->events, key), alias, sizeof(alias)) == 0)
			result = apply_terms(pmu, alias, terms ? terms : "", spec, why);
		else
			result = apply_number(pmu, key, value, spec, why);
	}
	return result;
}

int terms_apply(char *terms, struct event_spec *spec, struct why why)
{
	return apply_terms(&(struct pmu){"this event", -ESRCH, -ESRCH}, terms, NULL, spec, why);
}

static bool has_entry(int folder, const char *name)
{
	int fd = files_open_entry(folder, name);

	files_close(fd);
	return fd >= 0;
}

/* Other PMUs cannot tell the kernel from the program, and refuse an event that asks them to. */
static bool is_core(int folder, uint64_t type)
{
	return type == PERF_TYPE_RAW || has_entry(folder, "cpus");
}

static int open_pmu(const char *name, uint64_t *type)
{
	int devices = files_open_sys(PMU_DEVICES), folder = files_open_entry(devices, name);
	int result = files_take_number(files_open_entry(folder, "type"), type);

	files_close(devices);
	if (result < 0)
		files_close(folder);
	return result < 0 ? result : folder;
}

int pmu_find(const char *name, char *terms, struct event_spec *spec, struct why why)
{
	uint64_t type;
	int folder = open_pmu(name, &type);

	if (folder < 0)
		return folder == -ENOENT
		               ? -ESRCH
		               : refuse(why, -folder, "cannot read /sys/" PMU_DEVICES "/%s (errno %d)", name,
		                        -folder);

	struct pmu pmu = {name, files_open_entry(folder, "format"), files_open_entry(folder, "events")};

	text_format(spec->name, sizeof(spec->name), "%s/%s/", name, terms);
	for (char *c = spec->name; *c; c++)
		*c = text_lower(*c);
	spec->attr.type = (uint32_t)type;
	spec->default_period = EVENT_USUAL_PERIOD;

	int result = apply_terms(&pmu, terms, NULL, spec, why);

	if (is_core(folder, type) || (type < PERF_TYPE_MAX && !event_fires_in_kernel(&spec->attr)))
		event_exclude_kernel(&spec->attr);
	files_close(pmu.format);
	files_close(pmu.events);
	files_close(folder);
	return result;
}

static int open_aliases(int devices, const char *pmu)
{
	int folder = files_open_entry(devices, pmu), events = files_open_entry(folder, "events");

	files_close(folder);
	return events;
}

int pmu_find_alias(const char *name, struct event_spec *spec, struct why why)
{
	/* A dot marks a file about an alias, such as its unit. */
	if (strchr(name, '.') || strlen(name) >= EVENT_NAME_MAX)
		return -ESRCH;

	int devices = files_open_sys(PMU_DEVICES), matches = 0;
	char owners[2][EVENT_NAME_MAX], terms[EVENT_NAME_MAX];
	struct files_listing listing;

	files_list(&listing, devices);
	for (const char *pmu; matches < 2 && (pmu = files_next(&listing));) {
		int events = open_aliases(devices, pmu);

		if (has_entry(events, name))
			text_format(owners[matches++], sizeof(owners[0]), "%s", pmu);
		files_close(events);
	}
	files_close(devices);
	if (matches > 1)
		return refuse(why, EINVAL, "more than one PMU has %s; write %s/%s/ or %s/%s/", name,
		              owners[0], name, owners[1], name);
	text_format(terms, sizeof(terms), "%s", name);
	return matches ? pmu_find(owners[0], terms, spec, why) : -ESRCH;
}

void pmu_each(event_visitor *visit, void *context)
{
	int devices = files_open_sys(PMU_DEVICES);
	struct files_listing pmus, aliases;

	files_list(&pmus, devices);
	for (const char *pmu; (pmu = files_next(&pmus));) {
		int events = open_aliases(devices, pmu);

		files_list(&aliases, events);
		for (const char *alias; (alias = files_next(&aliases));) {
			char name[EVENT_NAME_MAX], terms[ALIAS_MAX];

			if (strchr(alias, '.') ||
			    files_take_text(files_open_entry(events, alias), terms, sizeof(terms)) < 0)
				continue;
			text_format(name, sizeof(name), "%s/%s/", pmu, alias);
			visit(&(struct event_entry){EVENT_PMU, name, alias, terms, NULL}, context);
		}
		files_close(events);
	}
	files_close(devices);
}

bool pmu_has_core(void)
{
	int devices = files_open_sys(PMU_DEVICES);
	struct files_listing listing;
	bool found = false;

	files_list(&listing, devices);
	for (const char *name; !found && (name = files_next(&listing));) {
		uint64_t type;
		int folder = open_pmu(name, &type);

		found = folder >= 0 && is_core(folder, type);
		files_close(folder);
	}
	files_close(devices);
	return found;
}
