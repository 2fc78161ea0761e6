/* Turns linker names into the names that people wrote. */
#include "symbols/linkage.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define RUST_HASH_DIGITS 16
#define MAX_MANGLED_BYTES 8192
#define MAX_TEMPLATES_BY_REFERENCES 65536

static bool is_clone_word(const char *word)
{
	static const char *const words[] = {"cold",       "constprop", "isra",       "part",
	                                    "clone",      "lto_priv",  "llvm",       "__uniq",
	                                    "localalias", "__part",    "specialized"};

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		if (strcmp(word, words[i]) == 0)
			return true;
	return false;
}

/* foo.isra.0.cold loses all but foo; foo._omp_fn.1 is other code than foo._omp_fn.0, and stays. */
static void drop_clone_suffixes(char *name)
{
	char *dot;

	while ((dot = strrchr(name, '.')) && dot != name) {
		char *word = dot;

		if (dot[1] && !dot[1 + strspn(dot + 1, "0123456789")]) {
			*dot = '\0';
			word = strrchr(name, '.');
			if (!word)
				return;
		}
		if (word == name || !is_clone_word(word + 1)) {
			*dot = '.';
			return;
		}
		*word = '\0';
	}
}

char *name_undecorated(const char *symbol, bool go)
{
	char *name;

	if (go) {
		size_t length = strlen(symbol) - (g_str_has_suffix(symbol, ".abi0") ? strlen(".abi0") : 0);

		return g_strndup(symbol, MIN(length, NAME_MAX_BYTES));
	}
	if (g_str_has_prefix(symbol, "__GI_") && symbol[strlen("__GI_")])
		symbol += strlen("__GI_");
	name = g_strndup(symbol, MIN(symbol[0] ? 1 + strcspn(symbol + 1, "@") : 0, NAME_MAX_BYTES));
	drop_clone_suffixes(name);
	return name;
}

struct demangling {
	GString *text;
	jmp_buf full;
};

/* Back references let a short name expand without bound, and only a jump stops the demangler. */
static void collect(const char *piece, size_t size, void *context)
{
	struct demangling *output = context;

	g_string_append_len(output->text, piece, MIN(size, NAME_MAX_BYTES));
	if (output->text->len > NAME_MAX_BYTES)
		longjmp(output->full, 1);
}

static bool demangle(const char *linkage, int options, struct demangling *output)
{
	if (setjmp(output->full))
		return false;
	/* Rust's older names are valid C++ too, so Rust goes first. */
	if (rust_demangle_callback(linkage, DMGL_NO_OPTS, collect, output))
		return true;
	g_string_truncate(output->text, 0);
	return cplus_demangle_v3_callback(linkage, options | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, collect,
	                                  output);
}

/* libiberty works on the stack, in proportion to the name's length, and to its templates (I) times its
 * references (R, O). Its own limit, 1024 bytes, is less than real C++ needs. */
static bool fits_the_stack(const char *linkage)
{
	size_t length = 0, templates = 0, references = 0;

	for (; linkage[length]; length++) {
		templates += linkage[length] == 'I';
		references += linkage[length] == 'R' || linkage[length] == 'O';
	}
	return length <= MAX_MANGLED_BYTES && templates * references <= MAX_TEMPLATES_BY_REFERENCES;
}

bool name_is_mangled(const char *linkage)
{
	return linkage && linkage[0] == '_' && (linkage[1] == 'Z' || linkage[1] == 'R');
}

static char *demangled(const char *linkage, int options)
{
	struct demangling output;

	if (!name_is_mangled(linkage) || !fits_the_stack(linkage))
		return g_strdup(linkage);
	output.text = g_string_new(NULL);
	if (!demangle(linkage, options, &output) || !output.text->len)
		g_string_assign(output.text, linkage);
	return g_string_free(output.text, FALSE);
}

char *name_demangled(const char *linkage)
{
	return demangled(linkage, DMGL_NO_OPTS);
}

const char *name_rust_hash(const char *linkage)
{
	size_t length = strlen(linkage), tail = strlen("17h") + RUST_HASH_DIGITS + strlen("E");
	const char *hash = length > tail ? linkage + length - tail + strlen("17h") : NULL;

	return hash && g_str_has_prefix(linkage, "_ZN") && g_str_has_prefix(hash - strlen("17h"), "17h") &&
	                       strspn(hash, "0123456789abcdef") == RUST_HASH_DIGITS
	               ? hash
	               : NULL;
}

/* A static function has an L before its name. */
bool name_is_global_cplusplus(const char *linkage)
{
	const char *at = linkage + strlen("_Z");

	if (!g_str_has_prefix(linkage, "_Z") || name_rust_hash(linkage) || strstr(linkage, "_GLOBAL__N"))
		return false;
	at += strspn(at, "ZN");
	for (char *end; g_ascii_isdigit(*at);) {
		size_t length = strtoul(at, &end, 10);

		at = end + strnlen(end, length);
	}
	return *at != 'L';
}

char *name_parameters(const char *linkage)
{
	g_autofree char *name = NULL, *whole = NULL;
	char *parameters;

	if (!g_str_has_prefix(linkage, "_Z") || name_rust_hash(linkage))
		return NULL;
	name = name_demangled(linkage);
	whole = demangled(linkage, DMGL_PARAMS | DMGL_RET_DROP);
	parameters = strstr(whole, name);
	if (parameters && parameters[strlen(name)] == '(')
		return g_strdup(parameters + strlen(name));
	return NULL;
}
