/* The full names of DWARF's functions. Compilers give no mangled name to a function that other
 * files cannot call, so its class, namespace or module has to be read from the entries around it.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "reader/model/code.h"

/* No compiler nests entries this deep; a damaged file may. */
enum { DEEPEST_ENTRY = 256 };

struct entry_names;

struct entry_names *entry_names_new(void);
void entry_names_free(struct entry_names *names);

/* Perhaps mangled; NULL if it has none. It lasts as long as `names` and the DWARF. */
const char *entry_names_find(struct entry_names *names, Dwarf_Die *function);

/* What that name lacks of the one in the symbol table. */
enum omission entry_names_omission(struct entry_names *names, Dwarf_Die *function);

/* A text attribute, also from the entry's declaration or abstract instance; or NULL. */
const char *entry_text(Dwarf_Die *entry, unsigned attribute);

/* Whether functions can be defined within it. */
bool entry_is_scope(Dwarf_Die *entry);

enum entry_language { ENTRY_IN_C, ENTRY_IN_FORTRAN, ENTRY_IN_ASSEMBLY, ENTRY_IN_OTHER };

enum entry_language entry_language(Dwarf_Die *entry);
