/* Files, lines and inlined functions, from a module's DWARF. */
#pragma once

#include "reader/symbols/elf_file.h"
#include "reader/symbols/entry_names.h"
#include "reader/symbols/result_types.h"

/* A location as the DWARF has it. Its strings last as long as the debug_info; each may be NULL. */
struct source_place {
    const char *function; /* perhaps mangled */
    const char *folder;   /* what a relative `file` starts from */
    const char *file;
    uint32_t line;
    enum result_type result;
    enum omission omission;
};

/* A function that has code of its own. */
struct described_function {
    const char *name; /* perhaps mangled; never NULL */
    const Dwarf_CU *unit;
    enum entry_language language;
    bool is_artificial; /* made up by the compiler, as for an OpenMP region */
    bool is_split;      /* described in a .dwo or .dwp */
};

struct debug_info;

/* NULL if the DWARF cannot be read. `shared` is dwz's file, or NULL. Both must outlive the result,
 * and may be detached once this has returned. */
struct debug_info *debug_info_new(struct elf_file *file, struct elf_file *shared);
void debug_info_free(struct debug_info *info);

/* Where the piece of a function that holds `address` starts, or 0. */
uint64_t debug_info_function_start(struct debug_info *info, uint64_t address);

/* Fills the empty `places` with a struct source_place for each function at `address`, innermost
 * first; perhaps none. The outermost is left without a name: see function_names.h. `start` is where
 * that one starts, or 0. */
void debug_info_find(struct debug_info *info, uint64_t address, uint64_t start, GArray *places);

/* Appends a struct described_function for each whose own code holds `address`. */
void debug_info_list_functions(struct debug_info *info, uint64_t address, GArray *functions);

/* Appends one for each that mold merged into the function at `start`, and so left without an
 * address. False if there are more than it could name. */
bool debug_info_list_merged(struct debug_info *info, uint64_t start, GArray *functions);

/* Whether a C source of the module has a body for this function. The first call reads them all. */
bool debug_info_defines_in_c(struct debug_info *info, const char *name);
