/* The functions that a module's symbols name, by name and by address. */
#pragma once

#include "reader/symbols/elf_file.h"

struct function {
    const char *name;
    uint64_t address, size;
    bool is_indirect; /* the address is that of its IFUNC resolver */
};

struct functions {
    GPtrArray *all; /* struct function */
    GHashTable *by_name;
    GStringChunk *names;
};

struct functions *functions_new(void);
void functions_free(struct functions *functions);

/* `bias` is added to each address. Of two with one name, a global one counts, or else the first. */
void functions_add(struct functions *functions, const Elf64_Sym *symbols, size_t count,
                   const char *strings, size_t strings_size, uint64_t bias);

/* Adds those of the file, and of its debug file if it is stripped and this machine has that. `path`
 * is where the module's process has it, and `root` is that process's root, or NULL. */
void functions_add_file(struct functions *functions, const struct elf_file *file, const char *path,
                        const char *root, uint64_t bias);

/* Each is NULL if there is none. */
const struct function *function_named(const struct functions *functions, const char *name);
const struct function *function_at(const struct functions *functions, uint64_t address);

/* The bytes from its start to the next function's, up to `most`. */
size_t function_room(const struct functions *functions, const struct function *function,
                     size_t most);

static inline bool function_contains(const struct function *function, uint64_t address)
{
    return function && address - function->address < function->size;
}
