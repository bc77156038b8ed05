/* Finds symbols by reading the loader's tables. Unlike dlsym this takes no lock, allocates nothing,
 * needs little stack and leaves a pending dlerror alone. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct relocations {
    const ElfW(Rela) * first;
    size_t count;
};

/* One module's dynamic symbols. */
struct symbol_table {
    uintptr_t bias;
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash, *sysv_hash;
    const uint16_t *versions; /* NULL makes any version match */
    bool wants_old_versions;  /* in place of the default ones */
    struct relocations data_relocations, call_relocations;
    const char *soname; /* may be empty */
};

struct symbol_table symbol_table_of(const struct link_map *module);

/* How many `symbols` there are. */
size_t symbol_table_size(const struct symbol_table *table);

/* The default version of a symbol that the module defines, or NULL. */
void *symbol_table_find(const struct symbol_table *table, const char *name);
const ElfW(Sym) * symbol_table_entry(const struct symbol_table *table, const char *name);

/* What a program gets that asks for the version before the default one. The functions that are
 * hooked have at most one such. */
void *symbol_table_find_old(const struct symbol_table *table, const char *name);

bool module_defines(const struct link_map *module, const char *name);
bool module_needs(const struct link_map *module, const char *soname);

/* Whether `test` holds for the name of something that the module needs from another. */
typedef bool import_test(const char *name, void *context);
bool module_imports(const struct link_map *module, import_test *test, void *context);

/* Where a bound module's thread-local variables begin, from the thread pointer. 0 unless it uses
 * the initial-exec model. */
int64_t module_thread_locals(const struct link_map *module);

bool is_c_library(const struct symbol_table *table);

/* What a reference to one of the C library's names would be bound to, or NULL. For a variable that
 * may be the executable's copy. Only after relocation. */
void *c_library_symbol(const char *name);
