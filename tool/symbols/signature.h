/* What tells a function from others of its name, worked out from its DWARF entry. */
#ifndef SELFPROF_SYMBOLS_SIGNATURE_H
#define SELFPROF_SYMBOLS_SIGNATURE_H

#include <elfutils/libdw.h>

/* A C++ function's parameters and qualifiers, spelled much as the demangler would. To be freed. */
char *signature_of_parameters(Dwarf_Die *function);

/* `#N` for the Nth closure or unnamed type within `scope`, in source order. To be freed. */
char *signature_of_closure(Dwarf_Die *closure, Dwarf_Die *scope);

/* From the name that rustc puts in DWARF: a closure's number, then the type arguments. To be freed. */
char *signature_of_rust(const char *name);

#endif
