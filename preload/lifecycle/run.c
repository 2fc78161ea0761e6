/* Names the run's folder, and hands the run down through the environment. */
#include "lifecycle/run.h"

#include <errno.h>
#include <unistd.h>

#include "capture/preamble.h"
#include "common/base/dynamic.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/settings/control.h"
#include "common/settings/output.h"
#include "common/settings/settings.h"

struct run run;

static uint64_t folder_hash, start_realtime_ns;
static char run_entry[128], output_entry[DUMP_PATH_MAX];
BULKY static char preload_entry[2 * PATH_MAX];

static char **find_entry(const char *name)
{
	for (char **entry = environ; entry && *entry; entry++) {
		const char *rest = text_after(*entry, name);

		if (rest && *rest == '=')
			return entry;
	}
	return NULL;
}

const char *run_variable(const char *name)
{
	char **entry = find_entry(name);

	return entry ? *entry + strlen(name) + 1 : NULL;
}

/* The word of LD_PRELOAD that loaded this library. */
static const char *own_preload_word(size_t *length)
{
	const struct link_map *self = dynamic_self();

	for (const char *word = run_variable("LD_PRELOAD"); self && word && *word;
	     word += *length + !!word[*length]) {
		const char *name = word;

		for (*length = 0; word[*length] && word[*length] != ':' && word[*length] != ' '; ++*length)
			name = word[*length] == '/' ? word + *length + 1 : name;
		if (text_is(name, word + *length - name, text_base_name(self->l_name)))
			return word;
	}
	return NULL;
}

bool run_is_preloaded(void)
{
	size_t length;

	return own_preload_word(&length) != NULL;
}

bool run_has_other_preloads(void)
{
	size_t length;
	const char *word = own_preload_word(&length);

	return word && (word[length] || word != run_variable("LD_PRELOAD"));
}

void run_call_as_sandboxed(int (*function)(void))
{
	char entry[32], **real = environ, *shown[] = {*find_entry("LD_PRELOAD"), entry, NULL};

	text_format(entry, sizeof entry, "SELFPROF_RUN=%x", RUN_SANDBOXED);
	environ = shown;
	function();
	environ = real;
}

static size_t make_absolute(char *out, size_t size, const char *path)
{
	long length = path[0] == '/' ? 0 : sys(getcwd, out, size - 1);

	if (length < 0)
		length = 0;
	else if (length > 0 && (length > 2 || --length))
		out[length - 1] = '/';
	while (text_after(path, "./"))
		path += 2;
	length += text_format(out + length, size - length, "%s", path);
	while (length > 1 && out[length - 1] == '/')
		out[--length] = '\0';
	return length;
}

void run_find(void)
{
	const char *text = run_variable("SELFPROF_RUN");

	make_absolute(run.library, sizeof run.library, dynamic_self()->l_name);
	if (!text || strcmp(text, "record") == 0) {
		run.flags = text ? RUN_RECORDED : 0;
		return;
	}
	run.flags = text_take_number(&text, 16);
	run.id = text_take_number(&text, 16);
	start_realtime_ns = text_take_number(&text, 16);
	run.first_pid = (pid_t)text_take_number(&text, 10);
	folder_hash = text_take_number(&text, 16);
	run.joined = run.first_pid > 0;
	/* By the calendar, because the first process may be on another host. */
	run.start_ns = excess(clock_now(), excess(clock_read(CLOCK_REALTIME), start_realtime_ns));
}

int run_choose_folder(const char *pattern)
{
	const struct output_fields fields = {preamble.program,     preamble.system.nodename,
	                                     run_variable("HOME"), process.pid,
	                                     preamble.rank,        clock_read(CLOCK_REALTIME) / SECOND};
	char expanded[PATH_MAX];

	output_expand(expanded, sizeof expanded, pattern, &fields);
	size_t length = make_absolute(dump.folder, sizeof dump.folder, expanded);
	if (!run.joined || hash_bytes(dump.folder, length) != folder_hash) {
		run.flags &= run.joined ? RUN_SANDBOXED : ~0u;
		run.joined = false;
		run.first_pid = process.pid;
		run.start_ns = clock_now();
		start_realtime_ns = clock_read(CLOCK_REALTIME);
		run.id = mix(start_realtime_ns ^ mix(process.pid) ^
		             hash_bytes(&preamble.system, sizeof preamble.system));
		folder_hash = hash_bytes(dump.folder, length);
	}
	return length < SETTING_TEXT_MAX - 64 ? 0 : -ENAMETOOLONG;
}

/* Some programs find the auxiliary vector by walking past the end of the environment, so it comes along. */
static bool make_room(int more)
{
	extern void *__libc_stack_end;
	size_t count = 0, tail = 0;

	while (environ && environ[count])
		count++;
	if ((uintptr_t)environ - (uintptr_t)__libc_stack_end < (8 << 20))
		for (tail = 2; environ[count + 1 + tail - 2];)
			tail += 2;

	BULKY static char *small[512];
	size_t words = count + more + 1 + tail;
	char **copy = words <= COUNT_OF(small) ? small : sys_map_zeros(words * sizeof *copy);
	if (!copy)
		return false;
	if (environ) {
		memcpy(copy, environ, count * sizeof *copy);
		memcpy(copy + count + more + 1, environ + count + 1, tail * sizeof *copy);
	}
	environ = copy;
	return true;
}

static void format_run_entry(void)
{
	text_format(run_entry, sizeof run_entry, "SELFPROF_RUN=%x:%lx:%lx:%d:%lx", run.flags, run.id,
	            start_realtime_ns, run.first_pid, folder_hash);
}

static void publish_preload(void)
{
	size_t length;
	const char *word = own_preload_word(&length), *list = run_variable("LD_PRELOAD");

	for (const char *c = run.library; *c; c++)
		if (*c == ' ' || *c == ':') /* the loader would split the path there */
			return;
	if (word && word[0] != '/' && strlen(list) + sizeof run.library < sizeof preload_entry - 16) {
		text_format(preload_entry, sizeof preload_entry, "LD_PRELOAD=%.*s%s%s", (int)(word - list),
		            list, run.library, word + length);
		*find_entry("LD_PRELOAD") = preload_entry;
	}
}

/* Entries are replaced in place where they exist, because Go reads the original array rather than `environ`.
 */
void run_publish(void)
{
	const char *const names[] = {"SELFPROF_RUN", "SELFPROF_OUTPUT"};
	char *entries[] = {run_entry, output_entry};
	size_t length = text_format(output_entry, sizeof output_entry, "SELFPROF_OUTPUT=");
	int missing = 0;

	for (const char *c = dump.folder; *c; c++)
		length += text_format(output_entry + length, sizeof output_entry - length,
		                      *c == '%' ? "%%%c" : "%c", *c);
	text_format(output_entry + length, sizeof output_entry - length, "/");
	format_run_entry();
	publish_preload();
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		char **entry = find_entry(names[i]);

		if (entry)
			*entry = entries[i];
		else
			entries[missing++] = entries[i];
	}
	if (missing && make_room(missing)) {
		char **end = environ;

		while (*end)
			end++;
		memcpy(end, entries, missing * sizeof *end);
	}
}

void run_set_flag(enum run_flag flag)
{
	run.flags |= flag;
	format_run_entry();
}

enum selfprof_dump_control run_control(enum selfprof_dump_control otherwise)
{
	char path[PATH_MAX], word[16] = "";

	text_format(path, sizeof path, "%s/" CONTROL_LINK, dump.folder, run.id);
	if (sys(readlinkat, AT_FDCWD, path, word, sizeof word - 1) <= 0)
		return otherwise;
	return strcmp(word, CONTROL_STOPPED) == 0 ? SELFPROF_CONTROL_STOPPED : SELFPROF_CONTROL_STARTED;
}
