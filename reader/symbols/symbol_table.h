/* The functions in a module's ELF symbol tables, by address. */
#pragma once

#include "reader/symbols/elf_file.h"

struct symbol_table;

/* `files` are those of one module, and must outlive the table. An entry may be NULL. */
struct symbol_table *symbol_table_new(struct elf_file *const files[], size_t count);
void symbol_table_free(struct symbol_table *table);

/* The most public name of the function that holds `address`, as the file has it, or NULL.
 * `*start` is the function's start if that is known, else 0; it is set along with a name. */
const char *symbol_table_find(const struct symbol_table *table, uint64_t address, uint64_t *start);
