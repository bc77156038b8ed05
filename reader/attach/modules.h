/* The modules of another process, from its loader's tables in its memory. Their files may be gone,
 * or out of reach. */
#pragma once

#include <elf.h>

#include "reader/inspect/address_range.h"
#include "reader/inspect/memory.h"
#include "reader/inspect/memory_map.h"
#include "reader/patch/functions.h"

struct remote_module {
    const struct process_memory *memory;
    char *path; /* as the kernel has it */
    char *soname;
    uint64_t bias;
    struct address_range range;
    GArray *segments; /* Elf64_Phdr, of every type */
    bool is_in_first_namespace;

    uint64_t dynamic[DT_NUM], gnu_hash, relative_count; /* addresses are relocated */

    /* NULL until remote_module_read_symbols(). */
    GArray *symbols; /* Elf64_Sym */
    char *strings;
    struct functions *functions;
};

/* The module whose file is mapped at `address`; NULL if there is none. */
struct remote_module *remote_module_read(const struct process_memory *memory, const GArray *map,
                                         uint64_t address);
void remote_module_free(struct remote_module *module);

/* Those of all namespaces, the executable first. The loader must not be at work. */
GPtrArray *remote_modules_list(const struct remote_module *loader, const GArray *map);

/* Its dynamic symbols. It has none if they cannot be read. */
void remote_module_read_symbols(struct remote_module *module);

/* One that it defines, of any type; or NULL. */
const Elf64_Sym *remote_module_symbol(const struct remote_module *module, const char *name);

/* The same symbol's address, or 0. */
uint64_t remote_module_address(const struct remote_module *module, const char *name);

/* The first whose soname begins so, or NULL. */
struct remote_module *remote_module_named(const GPtrArray *modules, const char *soname);

/* A path under which this process can open the file that `pid` has mapped from its start at
 * `header`; or NULL. The caller frees it. */
char *mapped_file_path(const struct process_memory *memory, pid_t pid, const char *path,
                       uint64_t header);
