/* A command that is too long keeps the words that few other runs of its program have, and of those the
 * inputs rather than the outputs, whose names are often made up. */
#include "profile/process_names.h"
#include "base/containers.h"
#include "base/readable.h"
#include <string.h>

enum { MOST_WORDS = 3, RANDOM_LENGTH = 8, NARROWEST_WORD = 12 };

#define GAP " ..."

struct process_names {
	const struct profile *profile;
	/* "PROGRAM\nWORD" -> how many different commands have it; "PROGRAM\n" -> how many there are */
	GHashTable *counts;
	GHashTable *directories; /* a command -> where it ran, or NULL if in several places */
};

/* Each keeps its quotes. */
static GPtrArray *split_words(const char *command)
{
	GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
	bool quoted = false;

	for (const char *start = command, *at = command;; at++) {
		if (!*at || (*at == ' ' && !quoted)) {
			g_ptr_array_add(words, g_strndup(start, at - start));
			start = at + 1;
		}
		if (!*at)
			return words;
		if (!quoted && at[0] == '\\' && at[1] == '\'')
			at++;
		else if (*at == '\'')
			quoted = !quoted;
	}
}

static uint32_t count_of(const struct process_names *names, const char *program, const char *word)
{
	g_autofree char *key = g_strconcat(program, "\n", word, NULL);

	return GPOINTER_TO_UINT(g_hash_table_lookup(names->counts, key));
}

static void count_words(struct process_names *names, const struct profile_process *process)
{
	g_autoptr(GPtrArray) words = split_words(process->command);
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

	g_ptr_array_add(words, g_strdup(""));
	for (guint i = 1; i < words->len; i++) {
		const char *word = words->pdata[i];

		if (g_hash_table_add(seen, (void *)word))
			g_hash_table_insert(names->counts, g_strconcat(process->program, "\n", word, NULL),
			                    GUINT_TO_POINTER(count_of(names, process->program, word) + 1));
	}
}

struct process_names *process_names_new(const struct profile *profile)
{
	struct process_names *names = g_new(struct process_names, 1);

	*names = (struct process_names){profile, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	                                g_hash_table_new(NULL, NULL)};
	for (uint32_t i = 0; i < profile->process_count; i++) {
		const struct profile_process *process = &profile->processes[i];
		void *directory = (void *)process->directory;

		/* A fork has its parent's command, wherever it has moved to. */
		if (!g_hash_table_lookup_extended(names->directories, process->command, NULL, &directory)) {
			count_words(names, process);
			directory = (void *)process->directory;
		} else if (directory != process->directory && !(process->flags & SELFPROF_DUMP_FORKED)) {
			directory = NULL;
		}
		g_hash_table_insert(names->directories, (void *)process->command, directory);
	}
	return names;
}

void process_names_free(struct process_names *names)
{
	g_hash_table_unref(names->counts);
	g_hash_table_unref(names->directories);
	g_free(names);
}

static const char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] && !strchr(path, '\'') ? slash + 1 : path;
}

static bool has_hash(const char *word)
{
	for (size_t length; *word; word += length + !length) {
		length = strspn(word, "0123456789abcdef");
		if (length >= RANDOM_LENGTH && strspn(word, "0123456789") < length)
			return true;
	}
	return false;
}

static bool is_by_product(const char *word, const char *before)
{
	static const char *const options[] = {"-o", "--output", "--out-dir", "-MF", "-MT", "-MQ", NULL};
	static const char *const endings[] = {".o", ".d", ".s", ".res", ".tmp", NULL};
	const char *name = last_part(word), *ending = strrchr(name, '.');

	return g_strv_contains(options, before) || has_hash(name) ||
	       (ending && g_strv_contains(endings, ending));
}

/* Higher for a word that says more; 0 for one that says nothing. */
static int worth_of(const struct process_names *names, const char *program, const char *word,
                    const char *before)
{
	uint32_t runs = count_of(names, program, ""), sharing = count_of(names, program, word);
	const char *ending = strrchr(last_part(word), '.');
	bool operand = *word != '-' && !strchr(last_part(word), '=');
	bool file = operand && ending && g_ascii_isalpha(ending[1]);
	int rarity = sharing >= runs ? 0 : sharing == 1 ? 8 : 2 * sharing <= runs ? 6 : 4;

	if (is_by_product(word, before))
		return !strcmp(before, "-o") && !g_str_has_prefix(word, "/tmp/") ? 2 : rarity > 0;
	return rarity + (file ? 3 : operand) + (operand && *before != '-');
}

/* A path loses its first parts, and other text its middle. */
static char *fit_word(const char *word, size_t width)
{
	if (text_width(word) > width && !strchr(word, '\''))
		for (const char *slash = strchr(word, '/'); slash; slash = strchr(slash + 1, '/'))
			if (strlen("...") + text_width(slash) <= width)
				return g_strconcat("...", slash, NULL);
	return text_fit(text_width(word) > width ? last_part(word) : word, width);
}

static char *join_kept(const char *program, char *const *kept, guint count)
{
	GString *text = g_string_new(program);

	for (guint i = 1; i < count; i++) {
		if (kept[i])
			g_string_append_printf(text, " %s", kept[i]);
		else if ((i == 1 || kept[i - 1]) &&
		         !(i + 1 < count && kept[i + 1] && g_str_has_prefix(kept[i + 1], "...")))
			g_string_append(text, GAP);
	}
	return g_string_free(text, FALSE);
}

/* slow.cc, slow.o and out/slow.cc.d all say the same. */
static void forget_namesakes(const GPtrArray *words, int *worths, const char *word)
{
	const char *name = last_part(word);
	size_t stem = strcspn(name, ".");

	for (guint i = 1; i < words->len; i++) {
		const char *other = last_part(words->pdata[i]);

		if (strcspn(other, ".") == stem && !strncmp(other, name, stem))
			worths[i] = 0;
	}
}

/* Of equals, a path says more than its last part does. */
static guint worthiest(const GPtrArray *words, const int *worths)
{
	guint best = 0;

	for (guint i = 1; i < words->len; i++)
		if (worths[i] > worths[best] ||
		    (best && worths[i] && !strcmp(last_part(words->pdata[i]), words->pdata[best]) &&
		     strchr(words->pdata[i], '/')))
			best = i;
	return best;
}

static char *shorten(const struct process_names *names, const struct profile_process *process, size_t width)
{
	g_autoptr(GPtrArray) words = split_words(process->command);
	const char *program = last_part(words->pdata[0]);
	g_autofree char *whole = g_strconcat(program, process->command + strlen(words->pdata[0]), NULL);
	g_autofree int *worths = g_new0(int, words->len);
	g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
	size_t room = subtract_or_zero(width, text_width(program) + strlen(GAP));
	int least = 1;

	if (text_width(whole) <= width)
		return g_steal_pointer(&whole);
	g_ptr_array_set_size(kept, words->len);
	for (guint i = 1; i < words->len; i++)
		worths[i] = worth_of(names, process->program, words->pdata[i], words->pdata[i - 1]);
	for (int count = 0; count < MOST_WORDS; count++) {
		guint best = worthiest(words, worths);
		size_t left = subtract_or_zero(room, strlen(GAP " "));

		if (worths[best] < least || left < (count ? text_width(words->pdata[best]) : NARROWEST_WORD))
			break;
		least = MAX(least, worths[best] - 2);
		kept->pdata[best] = fit_word(words->pdata[best], left);
		room = left - text_width(kept->pdata[best]);
		forget_namesakes(words, worths, words->pdata[best]);
	}
	return join_kept(program, (char **)kept->pdata, kept->len);
}

char *process_name(const struct process_names *names, uint32_t index, size_t width)
{
	const struct profile_process *process = &names->profile->processes[index];
	g_autofree char *place = NULL, *command = NULL, *name = NULL;

	if (*process->title)
		return text_fit(process->title, width);
	/* A recursive build runs the same command in many folders. */
	if (*process->directory && !g_hash_table_lookup(names->directories, process->command))
		place = g_strdup_printf(" (in %s)", last_part(process->directory));
	command = shorten(names, process, subtract_or_zero(width, place ? text_width(place) : 0));
	name = g_strconcat(command, place, NULL);
	return text_fit(name, width);
}
