/* The functions of a trace's binaries, and which of them jump to which. Each is read on demand. */
#pragma once

#include "reader/model/trace.h"
#include "reader/symbols/machine_code.h"

/* A function's code, or an import, which leads to each definition of its name. */
struct routine {
    uint32_t id;                 /* counts from 0 */
    const struct module *module; /* NULL for an import */
    struct range range;
    GPtrArray *names; /* char: readable; perhaps none */
    /* For routine_exits(). */
    const char *imported;
    GArray *exits;
    unsigned searched_modules;
};

struct routine_exit {
    uint64_t from;      /* the jump's address; 0 in an import */
    struct routine *to; /* NULL if it is not known */
};

/* `debug_folders` ends with NULL, or is NULL. Routines last as long as the result. */
struct routines *routines_new(const struct trace *trace, const char *const *debug_folders);
void routines_free(struct routines *routines);

/* NULL if the binary is not at hand. */
const struct machine_code *routines_code(struct routines *routines, const struct module *module);

/* The one that holds the address, or NULL. */
struct routine *routine_at(struct routines *routines, const struct module *module,
                           uint64_t address);

/* The one that the call before this address calls, or NULL if that is not known. */
struct routine *routine_called_before(struct routines *routines, const struct module *module,
                                      uint64_t return_address);

/* An array of struct routine_exit. An import's grows with the trace's modules. */
const GArray *routine_exits(struct routines *routines, struct routine *routine);

/* Also true of a function and the part of it that the compiler has set aside as cold. */
bool routines_are_one_function(const struct routine *left, const struct routine *right);
