/* The values in DWARF entries. */
#ifndef SELFPROF_SYMBOLS_DIE_ATTRIBUTES_H
#define SELFPROF_SYMBOLS_DIE_ATTRIBUTES_H

#include <elfutils/libdw.h>
#include <stdint.h>

/* An attribute of the entry or of those it completes; NULL or 0 if there is none. */
static inline const char *die_string(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute value;
	const char *text = dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));

	return text && text[0] ? text : NULL;
}

static inline uint64_t die_number(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute value;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number) == 0 ? number : 0;
}

#endif
