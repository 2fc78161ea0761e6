/* Tries what is installed and set here, and then the whole: a real recording. */
#include "base/readable.h"
#include "commands/checks.h"
#include "commands/find_library.h"
#include "common/base/process.h"
#include "common/event/kinds.h"
#include "common/settings/settings.h"
#include "common/unwind/libunwind.h"
#include "common/unwind/loaded.h"
#include "dump/dump.h"
#include "profile/measures.h"
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENOUGH_DISK (32 << 20)

void check_library(struct finding *finding)
{
	g_autoptr(GError) error = NULL;
	struct library library;

	if (!library_find(&library, false, &error))
		conclude(finding, VERDICT_FAILED, "%s", error->message);
	else if (!dlopen(library.path, RTLD_NOW | RTLD_LOCAL))
		conclude(finding, VERDICT_FAILED, "%s; build it again on this system", dlerror());
	else if (library.link)
		conclude(
			finding, VERDICT_LIMITED,
			"LD_PRELOAD cannot name %s; move it to a path with no space or colon. `selfprof record` works as it is",
			library.path);
	else
		conclude(finding, VERDICT_OK, "%s", library.path);
	library_release(&library, false);
}

void check_libunwind(struct finding *finding)
{
	process_init();
	loaded_init(false);
	if (libunwind_load())
		conclude(finding, VERDICT_OK, "loads, for the frames that need it");
	else
		conclude(
			finding, VERDICT_LIMITED,
			"does not load; install it (libunwind8 on Debian). Stacks end at frames with unusual unwind data");
}

static void count_entry(const struct event_entry *entry, void *count)
{
	(void)entry;
	++*(size_t *)count;
}

void check_libpfm(struct finding *finding)
{
	size_t count = 0;

	if (vendor_each(count_entry, &count))
		conclude(finding, VERDICT_OK, "loads, and knows %s event%s of this CPU",
		         text_count(count).text, text_plural(count));
	else
		conclude(
			finding, VERDICT_LIMITED,
			"does not load; install it (libpfm4 on Debian). Only the CPU vendor's event names need it");
}

static void take_complaint(const char *message, void *finding)
{
	conclude(finding, VERDICT_LIMITED, "%s", message);
}

void check_settings(struct finding *finding)
{
	struct settings settings;

	conclude(finding, VERDICT_OK, "nothing wrong with any SELFPROF_* variable");
	settings_read(&settings, environ, &(struct complaints){take_complaint, finding});
}

void check_folder(struct finding *finding)
{
	g_autofree char *here = g_get_current_dir();
	char name[] = ".selfprof-XXXXXX";
	int fd = mkstemp(name);
	struct statvfs disk = {0};

	if (fd >= 0)
		unlink(name);
	if (fd < 0 || write(fd, name, sizeof(name)) < 0 ||
	    mmap(NULL, sizeof(name), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED)
		conclude(finding, VERDICT_LIMITED,
		         "%s cannot take a dump: %s; name another folder with -o or SELFPROF_OUTPUT", here,
		         g_strerror(errno));
	else if (flock(fd, LOCK_EX | LOCK_NB))
		conclude(
			finding, VERDICT_LIMITED,
			"%s has no file locks, which `selfprof ctl` needs; name a local folder with -o or SELFPROF_OUTPUT",
			here);
	else if (!fstatvfs(fd, &disk) && disk.f_blocks && disk.f_bavail * disk.f_frsize < ENOUGH_DISK)
		conclude(finding, VERDICT_LIMITED,
		         "%s has only %s free; make room, or name another folder with -o or SELFPROF_OUTPUT",
		         here, text_size(disk.f_bavail * disk.f_frsize).text);
	else
		conclude(finding, VERDICT_OK, "%s can take a dump", here);
}

static void judge_dump(struct finding *finding, const struct dump *dump)
{
	uint64_t sampled = 0, whole = 0;

	for (const struct dump_sample *sample = dump->samples; sample < dump->samples + dump->sample_count;
	     sample++) {
		sampled += sample->weight;
		whole += SELFPROF_SAMPLE_WALK_END(sample->bits) == SELFPROF_WALK_WHOLE &&
		                         !(sample->bits & SELFPROF_SAMPLE_GUESSED)
		                 ? sample->weight
		                 : 0;
	}
	if (!sampled) {
		conclude(finding, VERDICT_FAILED, "a busy program gave no samples; see the lines above");
		return;
	}
	conclude(finding,
	         sampled < dump->header.cpu_ns / 2 || whole < sampled / 2 ? VERDICT_LIMITED : VERDICT_OK,
	         "%zu samples from %s hold %s of %s of CPU time; %s of stacks are whole", dump->sample_count,
	         source_words(dump->events[0].source)->phrase, text_duration(sampled).text,
	         text_duration(dump->header.cpu_ns).text, text_percent(whole, sampled).text);
}

static void record_subject(struct finding *finding, const struct library *library, const char *folder)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL), *said = NULL;
	char *argv[] = {self ? self : program_invocation_name, "doctor", "--" SUBJECT_OPTION, NULL};
	g_auto(GStrv) environment =
		library_preload(library, g_environ_setenv(NULL, SETTINGS_PREFIX "RUN", "record", TRUE));
	g_autoptr(GPtrArray) paths = NULL;
	g_autoptr(GError) error = NULL;
	struct dump *dump = NULL;
	int status = 0;

	environment = g_environ_setenv(environment, SETTINGS_PREFIX "OUTPUT", ".", TRUE);
	if (g_getenv("LD_LIBRARY_PATH"))
		environment =
			g_environ_setenv(environment, "LD_LIBRARY_PATH", g_getenv("LD_LIBRARY_PATH"), TRUE);
	if (g_spawn_sync(folder, argv, environment, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, &said, &status,
	                 &error) &&
	    (paths = dump_find((const char *[]){folder, NULL}, NULL)))
		dump = dump_read(paths->pdata[0], &error);
	if (WIFSIGNALED(status))
		conclude(finding, VERDICT_FAILED, "a profiled program was ended by signal %d (%s)",
		         WTERMSIG(status), g_strsignal(WTERMSIG(status)));
	else if (dump)
		judge_dump(finding, dump);
	else
		conclude(finding, VERDICT_FAILED, "there is no dump: %s",
		         error   ? error->message
		         : *said ? g_strchomp(said)
		                 : "the library did not start");
	if (dump)
		dump_free(dump);
	for (guint i = 0; paths && i < paths->len; i++)
		unlink(paths->pdata[i]);
}

void check_recording(struct finding *finding)
{
	g_autofree char *folder = g_dir_make_tmp("selfprof-doctor-XXXXXX", NULL);
	struct library library = {0};

	if (!folder)
		folder = g_strdup(g_mkdtemp((char[]){".selfprof-doctor-XXXXXX"}));
	if (!folder)
		conclude(finding, VERDICT_FAILED, "neither %s nor this folder can be written; set TMPDIR",
		         g_get_tmp_dir());
	else if (!library_find(&library, false, NULL))
		conclude(finding, VERDICT_FAILED, "not tried, for want of the library");
	else
		record_subject(finding, &library, folder);
	library_release(&library, false);
	if (folder)
		rmdir(folder);
}
