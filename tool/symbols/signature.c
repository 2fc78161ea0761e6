/* GCC gives no linkage name to a C++ function that is local to its file, and Rust's older linkage names hide
 * types behind a hash. DWARF still says which overload, closure or instance each one is. */
#include "symbols/signature.h"

#include "symbols/die_attributes.h"
#include <dwarf.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* These bound the work on a damaged file, whose references may form a loop. */
#define MAX_TYPE_DEPTH 32
#define MAX_BLOCK_DEPTH 64
#define MAX_PARAMETERS 256

static Dwarf_Die *type_of(Dwarf_Die *die, Dwarf_Die *result)
{
	Dwarf_Attribute value;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &value), result);
}

static const char *usual_spelling(const char *name)
{
	static const char *const spellings[][2] = {
		{"short int", "short"},
		{"long int", "long"},
		{"long long int", "long long"},
		{"short unsigned int", "unsigned short"},
		{"long unsigned int", "unsigned long"},
		{"long long unsigned int", "unsigned long long"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
		if (strcmp(name, spellings[i][0]) == 0)
			return spellings[i][1];
	return name;
}

/* `outermost` drops const and volatile, which on a parameter itself are no part of the signature. */
static void append_type(GString *text, Dwarf_Die *type, bool outermost, unsigned depth)
{
	const char *name = type ? die_string(type, DW_AT_name) : "void", *suffix = "";
	int tag = type && depth < MAX_TYPE_DEPTH ? dwarf_tag(type) : DW_TAG_base_type;
	Dwarf_Die next;

	switch (tag) {
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		suffix = tag == DW_TAG_pointer_type ? "*" : tag == DW_TAG_reference_type ? "&" : "&&";
		outermost = false;
		break;
	case DW_TAG_const_type:
	case DW_TAG_volatile_type:
		suffix = outermost ? "" : tag == DW_TAG_const_type ? " const" : " volatile";
		break;
	case DW_TAG_array_type:
		suffix = "[]";
		break;
	case DW_TAG_subroutine_type:
		suffix = "()";
		break;
	case DW_TAG_typedef:
	case DW_TAG_restrict_type:
		break;
	default:
		g_string_append(text, name ? usual_spelling(name) : "{unnamed type}");
		return;
	}
	append_type(text, type_of(type, &next), outermost, depth + 1);
	g_string_append(text, suffix);
}

static bool points_to_const(Dwarf_Die *parameter)
{
	Dwarf_Die type;

	return type_of(parameter, &type) && dwarf_peel_type(&type, &type) == 0 && type_of(&type, &type) &&
	       dwarf_tag(&type) == DW_TAG_const_type;
}

static void append_parameter(GString *text, Dwarf_Die *parameter)
{
	Dwarf_Die type;

	g_string_append(text, text->len > 1 ? ", " : "");
	if (dwarf_tag(parameter) == DW_TAG_unspecified_parameters)
		g_string_append(text, "...");
	else
		append_type(text, type_of(parameter, &type), true, 0);
}

char *signature_of_parameters(Dwarf_Die *function)
{
	GString *text = g_string_new("(");
	bool constant = false;
	unsigned count = 0;
	Dwarf_Die child;

	for (int end = dwarf_child(function, &child); !end && count < MAX_PARAMETERS;
	     end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if (tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters)
			continue;
		if (!dwarf_hasattr_integrate(&child, DW_AT_artificial))
			append_parameter(text, &child);
		else if (!count)
			constant = points_to_const(&child);
		count++;
	}
	g_string_append(text, ")");
	if (constant)
		g_string_append(text, " const");
	if (dwarf_hasattr_integrate(function, DW_AT_reference))
		g_string_append(text, " &");
	if (dwarf_hasattr_integrate(function, DW_AT_rvalue_reference))
		g_string_append(text, " &&");
	return g_string_free(text, FALSE);
}

static uint64_t place_of(Dwarf_Die *die)
{
	return die_number(die, DW_AT_decl_line) << 32 | die_number(die, DW_AT_decl_column);
}

static unsigned count_earlier(Dwarf_Die *scope, Dwarf_Die *closure, unsigned depth)
{
	uint64_t place = place_of(closure);
	unsigned count = 0;
	Dwarf_Die child;

	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < MAX_BLOCK_DEPTH)
			count += count_earlier(&child, closure, depth + 1);
		else if (dwarf_tag(&child) == dwarf_tag(closure) && !dwarf_hasattr(&child, DW_AT_name))
			count += place_of(&child) < place ||
			         (place_of(&child) == place && child.addr < closure->addr);
	}
	return count;
}

char *signature_of_closure(Dwarf_Die *closure, Dwarf_Die *scope)
{
	return g_strdup_printf("#%u", 1 + count_earlier(scope, closure, 0));
}

char *signature_of_rust(const char *name)
{
	const char *arguments = name + strcspn(name, "<"), *number = memchr(name, '#', arguments - name);

	return g_strdup_printf("%.*s%s", number ? (int)strcspn(number, "}<") : 0, number ? number : "",
	                       arguments);
}
