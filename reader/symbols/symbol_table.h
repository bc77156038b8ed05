/* The functions, or the variables, in a module's ELF symbol tables, by address. */
#pragma once

#include "reader/symbols/elf_file.h"
#include "reader/symbols/ranges.h"

struct function_symbol {
    const char *name; /* as the file has it */
    bool local, weak, sized;
};

struct symbol_table;

/* `files` are those of one module, and must outlive the table. An entry may be NULL. */
struct symbol_table *symbol_table_new(struct elf_file *const files[], size_t count);

/* The same for its variables. A thread-local one is at this address plus its place in the TLS. */
#define THREAD_LOCAL_ADDRESSES (UINT64_C(1) << 62)
struct symbol_table *symbol_table_of_variables(struct elf_file *const files[], size_t count);

void symbol_table_free(struct symbol_table *table);

/* The sorted struct range of each symbol, and the symbol of one of those. */
const GArray *symbol_table_ranges(const struct symbol_table *table);
const struct function_symbol *symbol_table_symbol(const struct symbol_table *table,
                                                  const struct range *range);

/* Fills the empty `symbols` with each struct function_symbol of the function that holds `address`,
 * the most public first. `*start` is the function's start if that is known, else 0; it is set along
 * with the symbols. */
void symbol_table_find(const struct symbol_table *table, uint64_t address, uint64_t *start,
                       GArray *symbols);
