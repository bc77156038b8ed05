/* The functions of a trace's modules, and which of them jump to which. Each is read on demand, from
 * the binary or from the module's jump map. */
#pragma once

#include "reader/model/jump_map.h"
#include "reader/model/trace.h"
#include "reader/symbols/ranges.h"
#include "reader/symbols/resolver.h"

/* Stacks end before the allocator's functions, and what those jump to is their own affair. */
enum routine_role { ROUTINE_ORDINARY, ROUTINE_ALLOCATES, ROUTINE_RELEASES };

/* A function's code, or an import, which leads to each definition of its name. */
struct routine {
    uint32_t id;                 /* counts from 0 */
    const struct module *module; /* NULL for an import */
    struct range range;
    GPtrArray *names; /* char: readable; perhaps none */
    enum routine_role role;
    const char *imported;
    /* For routine_exits(). */
    GArray *exits;
    unsigned searched_modules;
};

struct routine_exit {
    struct destination jump; /* all zero in an import */
    struct routine *to;      /* NULL if it is not known */
};

enum code_at_hand {
    CODE_NONE,
    CODE_OF_FRAMES, /* only the functions that the trace's frames lead to */
    CODE_WHOLE,
};

/* `debug_folders` ends with NULL, or is NULL. Routines last as long as the result. */
struct routines *routines_new(const struct trace *trace, struct resolver *resolver,
                              const char *const *debug_folders);
void routines_free(struct routines *routines);

bool module_is_libtraces(const struct module *module);

/* Whether the program's calls may lead into it: it is an ELF file, and none of libtrace's. */
bool module_has_routines(const struct module *module);

enum code_at_hand routines_code_at_hand(struct routines *routines, const struct module *module);

/* The size of the binary's code; 0 unless the routines are read from that. */
uint64_t routines_code_size(struct routines *routines, const struct module *module);

/* The one that holds the address, or NULL. */
struct routine *routine_at(struct routines *routines, const struct module *module,
                           uint64_t address);

/* Unknown but for a FRAME_RETURN that is in a file. */
struct destination routines_call_of(struct routines *routines, const struct frame *frame);

/* Where a call or a jump in the module leads, or NULL if that is not known. */
struct routine *routine_of(struct routines *routines, const struct module *module,
                           struct destination destination);

/* An array of struct routine_exit. An import's grows with the trace's modules. */
const GArray *routine_exits(struct routines *routines, struct routine *routine);

/* A new array with the names of the functions at one of a routine's jumps, inlined ones too. */
GPtrArray *routine_names_at_exit(struct routines *routines, struct routine *routine,
                                 unsigned index);

/* Appends at least those routines that jump to others, and have `word` in a symbol. Without a
 * word, it reads all the code, and finds those that have no symbol too. */
void routines_list_jumping(struct routines *routines, const struct module *module, const char *word,
                           GPtrArray *found);

/* Leaves those of the module's `candidates` that a pointer may lead to, directly or by jumps. */
void routines_keep_entries(struct routines *routines, const struct module *module,
                           GPtrArray *candidates);

/* Also true of a function and the part of it that the compiler has set aside as cold. */
bool routines_are_one_function(const struct routine *left, const struct routine *right);
