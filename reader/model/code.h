/* Where code is: modules, addresses within them, and what those are called. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ringbuf/format/vocabulary.h"

/* One build of an executable or library, shared by every process that loaded it. */
struct module {
    uint32_t id;
    const char *path;
    const char *build_id; /* lower-case hex, or NULL */
    /* Tell a changed file from the one that ran where there is no build id; 0 if unknown. */
    uint64_t file_size, file_mtime_ns;
    const char *root; /* the trace's `process_root` */
};

struct location {
    const char *function; /* demangled, or NULL */
    const char *file;     /* or NULL */
    uint32_t line;        /* or 0 */
};

/* What is known about one frame. */
struct symbol {
    uint64_t function_offset;    /* where the enclosing function starts in the module, or 0 */
    uint32_t count;              /* at least 1 */
    struct location locations[]; /* inlined functions first, innermost first */
};

struct frame {
    enum frame_kind kind;
    uint32_t module;       /* NO_ID for markers and generated code */
    uint64_t offset;       /* the address as the ELF file gives it; absolute without a module */
    struct symbol *symbol; /* NULL until looked up; from g_malloc(), and freed with the trace */
};
