/* Folds lists of template arguments, as far as leaves functions apart where that matters. */
#include "profile/name_folding.h"
#include "profile/loading.h"
#include <string.h>

enum { SHORT_LIST = 12, SHORT_NAME = 60 };

static bool is_word_character(char c)
{
	return g_ascii_isalnum(c) || c == '_' || c & 0x80;
}

/* The length of a token at `at` whose angle brackets are not brackets, or 0. */
static size_t operator_length(const char *name, const char *at)
{
	static const char *const signs[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>",
	                                    "<=",  ">=",  "->",  "<",   ">"};
	const size_t word = strlen("operator");

	if (g_str_has_prefix(at, "->"))
		return 2;
	if (*at != 'o' || !g_str_has_prefix(at, "operator") || (at > name && is_word_character(at[-1])))
		return 0;
	for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
		if (g_str_has_prefix(at + word, signs[i]))
			return word + strlen(signs[i]) + (at[word + strlen(signs[i])] == ' ');
	return 0;
}

/* The bracket that closes the one at `open`, or NULL. */
static const char *closing_bracket(const char *name, const char *open)
{
	size_t depth = 0;

	for (const char *at = open; *at; at += MAX(operator_length(name, at), 1))
		if ((depth += (*at == '<') - (*at == '>')) == 0)
			return at;
	return NULL;
}

/* Not so Rust's <Type as Trait> and <impl ...>, or gcc's <lambda()>, which are names themselves. */
static bool opens_arguments(const char *name, const char *open, const char *close)
{
	if (open == name || g_str_has_prefix(open, "<lambda"))
		return false;
	if (open[-1] == ':')
		return !close[1];
	return open[-1] != '<' && (!strchr(" >", open[-1]) || strstr(name, "operator"));
}

static void drop_last_word(GString *text)
{
	while (text->len && is_word_character(text->str[text->len - 1]))
		g_string_truncate(text, text->len - 1);
}

/* With `outermost`, the outermost lists stay, without their namespaces. */
static char *fold(const char *name, bool outermost)
{
	GString *text = g_string_new(NULL);
	const char *list_end = name;

	for (const char *at = name; *at;) {
		size_t length = MAX(operator_length(name, at), 1);
		const char *close = *at == '<' ? closing_bracket(name, at) : NULL;

		if (*at == '<' && !close) {
			g_string_append(text, at);
			break;
		}
		if (close && close - at > SHORT_LIST && opens_arguments(name, at, close)) {
			if (!outermost || at < list_end) {
				g_string_append(text, "<...>");
				at = close + 1;
				continue;
			}
			list_end = close;
		}
		if (at < list_end && g_str_has_prefix(at, "::") && is_word_character(at[-1])) {
			drop_last_word(text);
			at += 2;
			continue;
		}
		g_string_append_len(text, at, (gssize)length);
		at += length;
	}
	return g_string_free(text, FALSE);
}

/* The labels that stand for more than one name. */
static GHashTable *shared_labels(const struct profile *profile)
{
	g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
	GHashTable *shared = g_hash_table_new(NULL, NULL);

	for (const struct function *function = profile->functions;
	     function < profile->functions + profile->function_count; function++) {
		const char *other = g_hash_table_lookup(names, function->label);

		if (other && other != function->name)
			g_hash_table_add(shared, (void *)function->label);
		g_hash_table_insert(names, (void *)function->label, (void *)function->name);
	}
	return shared;
}

static void unfold_shared(struct profile *profile, bool wholly)
{
	g_autoptr(GHashTable) shared = shared_labels(profile);

	for (struct function *function = profile->functions;
	     function < profile->functions + profile->function_count; function++) {
		g_autofree char *label = NULL;

		if (!g_hash_table_contains(shared, function->label))
			continue;
		label = wholly ? g_strdup(function->name) : fold(function->name, true);
		if (function->mine || strlen(label) <= SHORT_NAME)
			function->label = profile_text(profile, label);
	}
}

void profile_fold_names(struct profile *profile)
{
	for (struct function *function = profile->functions;
	     function < profile->functions + profile->function_count; function++) {
		g_autofree char *label = function->kind == FUNCTION_CODE && strchr(function->name, '<')
		                                 ? fold(function->name, false)
		                                 : NULL;

		function->label = label ? profile_text(profile, label) : function->name;
	}
	unfold_shared(profile, false);
	unfold_shared(profile, true);
}
