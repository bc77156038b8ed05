/* Files, lines and inlined functions, from a module's DWARF. */
#pragma once

#include "reader/symbols/elf_file.h"

/* A location as the DWARF has it. Its strings last as long as the debug_info; each may be NULL. */
struct source_place {
    const char *function; /* perhaps mangled */
    const char *folder;   /* what a relative `file` starts from */
    const char *file;
    uint32_t line;
};

struct debug_info;

/* NULL if the DWARF cannot be read. `shared` is dwz's file, or NULL. Both must outlive the result,
 * and may be detached once this has returned. */
struct debug_info *debug_info_new(struct elf_file *file, struct elf_file *shared);
void debug_info_free(struct debug_info *info);

/* Appends a struct source_place for each function at `address`, innermost first; perhaps none.
 * Returns where the outermost one's piece of code starts, or 0. */
uint64_t debug_info_find(struct debug_info *info, uint64_t address, GArray *places);
