/* Chooses a function's name among those that the symbol table and the DWARF give its address.
 *
 * Aliases are one function, which gets its most public name. But compilers and linkers also keep
 * just one copy of functions whose code is identical, and then nothing at that address says which
 * of them was called. */
#pragma once

#include "reader/symbols/debug_info.h"
#include "reader/symbols/symbol_table.h"

/* Readable names, which the array owns: one, or more for merged functions, or none. `symbols` are
 * those that symbol_table_find() gave for `address`, along with `start`. `info` may be NULL. */
GPtrArray *function_names_at(struct debug_info *info, uint64_t address, uint64_t start,
                             const GArray *symbols);

/* "a", or "a or b", or the first few "or [others]". NULL for none. The caller frees the result. */
char *function_names_join(const GPtrArray *names);
