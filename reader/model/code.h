/* Where code is: modules, addresses within them, and what those are called. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "reader/model/file_parts.h"
#include "reader/model/process.h"

/* The paths of the modules that stand for generated code. */
#define MODULE_OF_JAVASCRIPT "[JavaScript]"
#define MODULE_OF_JAVA "[Java]"
#define MODULE_OF_GENERATED_CODE "[generated code]"

/* One build of an executable or library, shared by every process that loaded it. A Python file is
 * a module too. */
struct module {
    uint32_t id;
    const char *path;
    const char *build_id; /* lower-case hex, or NULL */
    /* Tell a changed file from the one that ran where there is no build id; 0 if unknown. */
    uint64_t file_size, file_mtime_ns;
    const char *root; /* the trace's `process_root` */

    /* For when `path` leads nowhere. A source may set these while a look-up runs, so atomically. */
    int32_t running_pid;             /* of a process that had it loaded, as /proc showed it; or 0 */
    struct file_part *saved_parts;   /* freed with the trace */
    struct file_part *saved_symbols; /* the same, for want of those */

    struct jump_map *jumps; /* from a .trace, or made for one; else NULL. Freed with the trace */
};

/* What a function's declaration says about handing memory to its caller. A .trace stores these. */
enum result_type {
    RESULT_UNKNOWN,
    RESULT_NO_POINTER, /* it returns none, and takes no place to store one */
    RESULT_RAW_MEMORY, /* as `void *` and `char *` */
    RESULT_POINTER,    /* any other */
    RESULT_TYPE_COUNT
};

/* What the debug information left out of a location. A .trace stores these. */
enum omission {
    OMITS_NOTHING,
    OMITS_SIGNATURE, /* the name has no parameters, and the compiler's spelling of arguments */
    OMITS_SCOPE,     /* nor its class or namespace, as with -g1 */
    OMITS_INLINED,   /* the functions that were inlined there, whose DWARF is missing */
    OMISSION_COUNT
};

struct location {
    const char *function; /* demangled, or NULL */
    const char *file;     /* or NULL */
    uint32_t line;        /* or 0 */
    enum result_type result : 8;
    enum omission omission : 8;
};

/* What is known about one frame. */
struct symbol {
    /* Where the enclosing function starts in the module, or in a script its first line; or 0. */
    uint64_t function_offset;
    uint32_t count;              /* at least 1 */
    struct location locations[]; /* inlined functions first, innermost first */
};

struct frame {
    enum frame_kind kind;
    uint32_t module; /* NO_ID for markers, and where it is unknown */
    /* The address as the ELF file gives it, or else as it was in memory. A FRAME_SCRIPT has none,
     * and this only tells it from others. */
    uint64_t offset;
    struct symbol *symbol;    /* NULL until looked up; from g_malloc(), and freed with the trace */
    bool is_openmps_own_call; /* as in struct ring_frame; false where that is not known */
};

/* Whether an ELF file can say what it is called. Others get their symbol from their source. */
static inline bool frame_is_in_file(const struct frame *frame)
{
    return (frame->kind == FRAME_RETURN || frame->kind == FRAME_EXACT) && frame->module != NO_ID;
}

static inline bool frame_has_address(const struct frame *frame)
{
    return !frame_kind_is_marker(frame->kind) && frame->kind != FRAME_SCRIPT;
}
