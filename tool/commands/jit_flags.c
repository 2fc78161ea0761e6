/* Flags go in variables rather than on the command line, so that they reach a runtime that a launcher starts.
 */
#include "commands/jit_flags.h"
#include "base/cli.h"
#include "common/base/process.h"
#include "dump/dump.h"
#include "symbols/elf_file.h"
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAP_FOLDER "/tmp"
#define NODE_SHIM "libselfprof-node.so"
/* It lets a Java older than 17 start, but holds for the user's flags too. */
#define FOR_ANY_JAVA "-XX:+IgnoreUnrecognizedVMOptions "

enum { NODE, JAVA, RUNTIMES };
enum { SCRIPT_READ = 65536 };

static const struct {
	const char *variable, *flags;
	const char *commands; /* itself and its launchers */
	const char *scripts;  /* what a script that starts it says */
	const char *asked;    /* a flag by which the user asked for the same files */
} runtimes[RUNTIMES] = {
	[NODE] = {"NODE_OPTIONS", "--perf-basic-prof --interpreted-frames-native-stack",
                  "^(node(js)?[0-9]*|npm|npx|yarn(pkg)?|pnp[mx]|corepack)$",
                  "\\A#![^\\n]*\\b(node(js)?|tsx|ts-node)\\b|^\\s*(exec\\s+)?(node(js)?|npm|npx)\\s",
                  "--perf[-_]basic[-_]prof"},
	[JAVA] =
		{"JAVA_TOOL_OPTIONS",
                 FOR_ANY_JAVA
                 "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
                 "^(java(c|doc)?|jshell|mvnw?|gradlew?|ant|sbt|(kotlin|scala|groovy)c?|clojure|lein|spark-submit)$",
                 "\\$\\{?JAVA_HOME\\b|^\\s*(exec\\s+)?(java|mvn)\\s", "DumpPerfMapAtExit"},
};

static bool matches(const char *pattern, const char *text)
{
	return text && g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

static bool is_named(const char *pattern, const char *path)
{
	g_autofree char *name = path ? g_path_get_basename(path) : NULL;

	return matches(pattern, name);
}

/* Its first part, or NULL if it is no script. */
static char *read_script(const char *path)
{
	g_autofree char *text = g_malloc0(SCRIPT_READ + 1);
	int fd = path ? regular_file_open(path, &(struct stat){0}) : -1;
	bool is_script = fd >= 0 && read(fd, text, SCRIPT_READ) > 0 && g_str_has_prefix(text, "#!");

	if (fd >= 0)
		close(fd);
	return is_script ? g_steal_pointer(&text) : NULL;
}

static jit_runtimes guess(char *const *command, const char *path)
{
	bool wraps = is_named("^(env|nice|ionice|chrt|taskset|numactl|nohup|setsid|stdbuf|time|timeout)$",
	                      command[0]);
	g_autofree char *real = path ? realpath(path, NULL) : NULL, *script = read_script(path);
	jit_runtimes found = 0;

	for (int i = 0; i < RUNTIMES; i++) {
		bool is_it = is_named(runtimes[i].commands, command[0]) ||
		             is_named(runtimes[i].commands, real) || matches(runtimes[i].scripts, script);

		for (char *const *word = command + 1; wraps && *word; word++)
			is_it |= is_named(runtimes[i].commands, *word);
		found |= is_it << i;
	}
	return found;
}

bool jit_choose(const char *choice, char *const *command, const char *path, jit_runtimes *chosen,
                GError **error)
{
	g_autofree char *word = g_strstrip(g_ascii_strdown(choice ? choice : "auto", -1));

	if (!strcmp(word, "auto"))
		*chosen = guess(command, path);
	else if (matches("\\A(on|yes|true|1)\\z", word))
		*chosen = (1 << RUNTIMES) - 1;
	else if (matches("\\A(off|no|false|0)\\z", word))
		*chosen = 0;
	else
		return cli_set_error(error, "--jit %s is not known; try on, off or auto", choice);
	return true;
}

/* Whether the command is a Java that knows our flags, and is given some that it must be let refuse. */
static bool must_check_its_flags(const struct jit_launch *launch, const char *variable)
{
	g_autofree char *real = realpath(launch->path, NULL),
			*folder = real ? g_path_get_dirname(real) : NULL;
	g_autofree char *release = folder ? g_build_filename(folder, "../release", NULL) : NULL, *text = NULL;
	bool has_flags = matches("-X", variable);

	for (char *const *word = launch->command + 1; *word; word++)
		has_flags |= matches("\\A(-X|@)", *word);
	return has_flags && is_named("^java$", real) && g_file_get_contents(release, &text, NULL, NULL) &&
	       matches("^JAVA_VERSION=\"(1[7-9]|[2-9][0-9])", text);
}

static const char *obstacle_to(int runtime, char ***environment, const struct jit_launch *launch)
{
	if (access(MAP_FOLDER, W_OK | X_OK))
		return "they can be written only in " MAP_FOLDER ", which takes no files here";
	if (runtime == NODE && !library_preload_beside(launch->library, NODE_SHIM, environment))
		return "for Node, " NODE_SHIM " must be beside the library";
	return NULL;
}

void jit_add_flags(char ***environment, jit_runtimes *chosen, const struct jit_launch *launch)
{
	g_autoptr(GString) added = g_string_new(NULL);
	const char *obstacle = NULL;

	for (int i = 0; i < RUNTIMES; i++) {
		if (!(*chosen >> i & 1))
			continue;

		const char *in_the_way = obstacle_to(i, environment, launch);
		const char *old = g_environ_getenv(*environment, runtimes[i].variable),
			   *flags = runtimes[i].flags;
		if (in_the_way || matches(runtimes[i].asked, old))
			*chosen &= ~(1u << i);
		if (in_the_way) {
			obstacle = in_the_way;
			continue;
		}
		if (i == JAVA && must_check_its_flags(launch, old))
			flags += strlen(FOR_ANY_JAVA);
		g_string_append_printf(added, "%s%s to %s", added->len ? ", and " : "", flags,
		                       runtimes[i].variable);

		/* Ours come first, so that the user's own have the last word. */
		g_autofree char *value = g_strjoin(" ", flags, old && *old ? old : NULL, NULL);
		*environment = g_environ_setenv(*environment, runtimes[i].variable, value, TRUE);
	}
	if (obstacle && !launch->quiet)
		cli_warn("generated code will have no names: %s", obstacle);
	if (added->len && !launch->quiet)
		cli_warn("added %s, to name generated code; --jit off leaves that out", added->str);
}

static bool was_asked_for(const struct dump_process *image)
{
	for (const char *word = image->arguments; word < image->arguments + image->arguments_size;
	     word += strlen(word) + 1)
		if (matches(runtimes[NODE].asked, word) || matches(runtimes[JAVA].asked, word))
			return true;
	return false;
}

static bool was_made_since(const char *path, uint64_t start_realtime_ns)
{
	struct stat status;

	/* File times are coarse. */
	return !lstat(path, &status) && S_ISREG(status.st_mode) &&
	       (status.st_mtim.tv_sec + UINT64_C(1)) * SECOND + status.st_mtim.tv_nsec >= start_realtime_ns;
}

void jit_tidy(jit_runtimes chosen, const struct results *results, uint64_t start_realtime_ns)
{
	/* A process's map, and whether each of its dumps is done with it. */
	g_autoptr(GHashTable) maps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct selfprof_dump_header header;
	GHashTableIter each;
	void *path, *is_spent;

	for (size_t i = 0; chosen && i < results->count; i++) {
		if (!dump_read_header(results->paths->pdata[i], &header, NULL, NULL))
			continue;

		g_autofree char *map = g_strdup_printf(MAP_FOLDER "/perf-%u.map", header.pid);
		struct dump *dump = was_made_since(map, start_realtime_ns)
		                            ? dump_read(results->paths->pdata[i], NULL)
		                            : NULL;
		if (!dump)
			continue;
		bool is_ours = !was_asked_for(&dump->process);
		if (!g_hash_table_lookup_extended(maps, map, NULL, &is_spent) || is_spent)
			g_hash_table_insert(maps, g_steal_pointer(&map),
			                    GINT_TO_POINTER(is_ours && dump->seal && !dump->live));
		dump_free(dump);
	}
	for (g_hash_table_iter_init(&each, maps); g_hash_table_iter_next(&each, &path, &is_spent);)
		if (is_spent)
			unlink(path);
}
