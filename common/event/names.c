/* The grammar of an event list: commas, braces, terms and modifiers. kinds.h knows the names themselves. */
#include "common/event/names.h"

#include <errno.h>
#include <string.h>

#include "common/event/kinds.h"

#define ITEM_MAX 512

enum modifier { USER = 1, KERNEL = 2, HYPERVISOR = 4, GUEST = 8, HOST = 16, PINNED = 32 };

/* In the order of their bits. */
static const char modifier_letters[] = "ukhGHD";

struct modifiers {
	unsigned bits, precision;
};

/* Adds `length` letters, or nothing unless all are modifiers. perf gives h and H different meanings, so only
 * u, k and p may be in either case. */
static bool add_modifiers(const char *letters, size_t length, struct modifiers *modifiers)
{
	struct modifiers sum = *modifiers;

	for (size_t i = 0; i < length; i++) {
		char c = strchr("UKP", letters[i]) ? text_lower(letters[i]) : letters[i];
		const char *known = strchr(modifier_letters, c);

		if (known)
			sum.bits |= 1U << (known - modifier_letters);
		else if (c == 'p' && sum.precision < 3)
			sum.precision++;
		else
			return false;
	}
	*modifiers = sum;
	return length > 0;
}

static int refuse_modifiers(const char *letters, struct why why)
{
	return refuse(
		why, EINVAL,
		"'%s' is not an event modifier; try :u for user code, :k for the kernel or :p for precision",
		letters);
}

static void apply_modifiers(struct modifiers modifiers, struct event_spec *spec)
{
	struct perf_event_attr *attr = &spec->attr;
	unsigned bits = modifiers.bits;
	char letters[16] = ":";
	size_t count = 1, used = strlen(spec->name);

	if (bits & (USER | KERNEL | HYPERVISOR)) {
		spec->privilege_given = true;
		attr->exclude_user = !(bits & USER);
		attr->exclude_kernel = !(bits & KERNEL);
		attr->exclude_hv = !(bits & HYPERVISOR);
	}
	if (bits & (GUEST | HOST)) {
		attr->exclude_guest = !(bits & GUEST);
		attr->exclude_host = !(bits & HOST);
	}
	attr->pinned = !!(bits & PINNED);
	attr->precise_ip = modifiers.precision;

	for (size_t i = 0; modifier_letters[i]; i++)
		if (bits >> i & 1)
			letters[count++] = modifier_letters[i];
	for (unsigned i = 0; i < modifiers.precision; i++)
		letters[count++] = 'p';
	if (count > 1)
		text_format(spec->name + used, sizeof(spec->name) - used, "%s",
		            letters + (used && spec->name[used - 1] == '/'));
}

/* The slash in mem:ADDRESS/LENGTH opens no terms. */
static bool opens_terms(const char *item, const char *slash)
{
	return !spelling_after(item, "mem:") || !spelling_is_digit(slash[1]);
}

static int refuse_unknown(char *name, bool has_terms, struct why why)
{
	char near[3 * EVENT_NAME_MAX], *colon = strchr(name, ':');
	struct event_spec head = {0};

	if (colon) {
		*colon = '\0';
		if (generic_find(name, &head) == 0)
			return refuse_modifiers(colon + 1, why);
		*colon = ':';
	}
	if (has_terms && spelling_after(name, "cpu") && !pmu_has_core())
		return refuse(
			why, ENOENT,
			"%s/.../ needs hardware counters, and there is no PMU on this machine; try task-clock",
			name);
	event_suggest(name, near, sizeof(near));
	if (near[0])
		return refuse(why, ENOENT, "no event is named '%s'; did you mean %s?", name, near);
	if (colon && colon[1] != ':') {
		size_t used = text_format(why.text, why.size, "no event is named '%s' here: ", name);
		int result = tracepoint_check((struct why){why.text + used, why.size - used});

		if (result < 0)
			return result;
	}
	if (strchr(name, '.') && !has_terms)
		return refuse(
			why, ENOENT,
			"no event is named '%s' here; vendor names need %s; `selfprof list` shows what there is",
			name,
			pmu_has_core() ? "a libpfm4 that knows this CPU"
				       : "hardware counters, and there is no PMU on this machine");
	return refuse(why, ENOENT, "no %s is named '%s'; `selfprof list` shows the names",
	              has_terms ? "event or PMU" : "event", name);
}

/* Tries the cheapest readings first: the last one loads a library. */
static int find(char *name, char *terms, struct event_spec *spec, struct why why)
{
	int result = generic_find(name, spec);

	if (result == -ESRCH)
		result = watchpoint_find(name, spec, why);
	if (result == -ESRCH && terms && (result = pmu_find(name, terms, spec, why)) != -ESRCH)
		return result;
	if (result == -ESRCH)
		result = strchr(name, ':') ? tracepoint_find(name, spec, why)
		                           : pmu_find_alias(name, spec, why);
	if (result == -ESRCH)
		result = vendor_find(name, spec, why);
	if (result == -ESRCH)
		return refuse_unknown(name, terms, why);
	return result == 0 && terms ? terms_apply(terms, spec, why) : result;
}

/* An item is NAME[:MODIFIERS] or NAME/TERMS/[MODIFIERS]. */
static int parse_item(char *item, struct modifiers modifiers, struct event_spec *spec, struct why why)
{
	char *terms = strchr(item, '/');

	if (terms && !opens_terms(item, terms))
		terms = strchr(terms + 1, '/');
	if (terms) {
		char *letters = strchr(terms + 1, '/');

		if (!letters)
			return refuse(why, EINVAL, "%s lacks its closing slash, as in cpu/event=0x3c/", item);
		*terms++ = '\0';
		*letters++ = '\0';
		letters += *letters == ':';
		if (*letters && !add_modifiers(letters, strlen(letters), &modifiers))
			return refuse_modifiers(letters, why);
	}
	for (size_t end = strlen(item), at = end; at-- > 0;) {
		if (item[at] != ':')
			continue;
		if (!add_modifiers(&item[at + 1], end - at - 1, &modifiers))
			break;
		item[end = at] = '\0';
	}
	item = spelling_trim(item);
	if (spelling_same(item, "wall")) {
		memcpy(spec->name, "wall", sizeof("wall"));
		spec->wall = true;
		if (terms || modifiers.bits || modifiers.precision || spec->group)
			return refuse(why, EINVAL, "wall takes no terms or modifiers, and joins no group");
		return 0;
	}
	if (!*item)
		return refuse(why, EINVAL, "an event's name is missing before its terms or modifiers");

	int result = find(item, terms, spec, why);

	if (result == 0)
		apply_modifiers(modifiers, spec);
	return result;
}

/* Where the item ends: at a brace, or at a comma outside its terms. */
static const char *item_end(const char *item)
{
	bool in_terms = false;
	const char *at = item;

	for (; *at && *at != '{' && *at != '}' && (*at != ',' || in_terms); at++)
		if (*at == '/')
			in_terms = !in_terms && opens_terms(item, at);
	return at;
}

/* Reads the modifiers after the group that opens at `brace`, and returns where they end. */
static const char *read_group(const char *brace, struct modifiers *modifiers, struct why why)
{
	const char *close = brace + 1;
	char text[32];

	while (*close && *close != '{' && *close != '}')
		close++;
	if (*close != '}') {
		(void)refuse(why, EINVAL, "%s",
		             *close ? "groups of events do not nest"
		                    : "a group of events lacks its closing brace");
		return NULL;
	}

	const char *end = item_end(close + 1);

	text_format(text, end - close < (long)sizeof(text) ? (size_t)(end - close) : sizeof(text), "%s",
	            close + 1);

	const char *letters = spelling_trim(text);

	if (*letters && (*letters != ':' || !add_modifiers(letters + 1, strlen(letters + 1), modifiers))) {
		refuse_modifiers(letters, why);
		return NULL;
	}
	return end;
}

int event_names_parse(const char *text, struct event_spec *specs, int capacity, char *why_text,
                      size_t why_size)
{
	struct why why = {why_text, why_size};
	struct modifiers shared = {0};
	const char *group_end = NULL;
	int count = 0, groups = 0;

	for (const char *at = text; *at;) {
		if (*at == ',' || spelling_is_space(*at)) {
			at++;
		} else if (*at == '{') {
			if (!(group_end = read_group(at++, &shared, why)))
				return -EINVAL;
			groups++;
		} else if (*at == '}') {
			if (!group_end)
				return refuse(why, EINVAL, "a closing brace has no group of events to close");
			at = group_end;
			group_end = NULL;
			shared = (struct modifiers){0};
		} else {
			const char *end = item_end(at);
			char item[ITEM_MAX];

			if (end - at >= ITEM_MAX)
				return refuse(why, ENAMETOOLONG,
				              "an event's name is longer than %d characters", ITEM_MAX - 1);
			if (count == capacity)
				return refuse(why, E2BIG, "too many events; name at most %d", capacity);
			text_format(item, end - at + 1, "%s", at);
			if (*end == '{')
				return refuse(why, EINVAL,
				              "a comma is missing between %s and the group after it", item);
			memset(&specs[count], 0, sizeof(specs[count]));
			specs[count].group = group_end ? groups : 0;

			int result = parse_item(spelling_trim(item), shared, &specs[count], why);

			if (result < 0)
				return result;
			/* Only a group's leader can be pinned. */
			if (group_end && count > 0 && specs[count - 1].group == groups)
				specs[count].attr.pinned = 0;
			specs[count].attr.size = specs[count].wall ? 0 : sizeof(specs[count].attr);
			count++;
			at = end;
		}
	}
	return count ? count : refuse(why, EINVAL, "no event is named; try task-clock");
}
