/* The calls and jumps of a module's functions, as a .trace keeps them for when the binary is gone.
 * Its strings are the trace's own. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A .trace stores these numbers. */
enum destination_kind {
    DESTINATION_UNKNOWN, /* as through a pointer */
    DESTINATION_WITHIN,
    DESTINATION_IMPORTED,
    DESTINATION_LEAF, /* chosen by the loader for the processor, as memcpy is */
    DESTINATION_KIND_COUNT
};

/* Where a call or a jump leads. */
struct destination {
    enum destination_kind kind;
    bool takes_pointer; /* the code after the call uses a result of a pointer's size */
    bool drops_result;  /* and has a way to return without handing that on, or freeing it */
    uint64_t from;      /* a jump's address, or a call's return address */
    uint64_t address;   /* within the module */
    const char *name;   /* of an import */
};

struct mapped_jump {
    struct destination destination;
    GPtrArray *names; /* char: the functions at the jump, inlined ones too; NULL if none is known */
};

struct mapped_function {
    uint64_t start, end;
    bool is_entry;      /* a pointer may lead to it */
    GPtrArray *names;   /* char: readable */
    GPtrArray *exports; /* char: the symbols by which others import it */
    GArray *jumps;      /* struct mapped_jump: to other functions */
    GArray *calls;      /* struct destination: those of the trace's frames, by rising address */
};

struct jump_map {
    GTree *functions; /* struct mapped_function, by start */
    bool is_whole;    /* it has all that jump, and not only those that the frames lead to */
};

struct jump_map *jump_map_new(void);
void jump_map_free(struct jump_map *map);

/* The function with this start, which is added if there is none. */
struct mapped_function *jump_map_add(struct jump_map *map, uint64_t start, uint64_t end);

/* The one that holds the address, or NULL. */
const struct mapped_function *jump_map_function(const struct jump_map *map, uint64_t address);

/* NULL if it is that of no frame. */
const struct destination *jump_map_call_before(const struct jump_map *map, uint64_t return_address);
