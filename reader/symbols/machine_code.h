/* Where the calls and jumps in one module's binary lead. It keeps no descriptor and no code. */
#pragma once

#include "reader/symbols/search.h"
#include "reader/symbols/symbol_table.h"

struct destination {
    enum {
        DESTINATION_UNKNOWN, /* as through a pointer */
        DESTINATION_WITHIN,
        DESTINATION_IMPORTED,
        DESTINATION_LEAF, /* chosen by the loader for the processor, as memcpy is */
    } kind;
    uint64_t from;    /* the jump's address */
    uint64_t address; /* within the module */
    const char *name; /* of an import; it lasts as long as the machine_code */
};

/* NULL if the binary is gone, or is for an unknown processor. */
struct machine_code *machine_code_new(struct search *search, const struct module *module);
void machine_code_free(struct machine_code *code);

const struct symbol_table *machine_code_symbols(const struct machine_code *code);

/* The function that holds `address`. Its end is 0 if there is none. */
struct range machine_code_function(const struct machine_code *code, uint64_t address);

struct destination machine_code_call_before(const struct machine_code *code,
                                            uint64_t return_address);

/* A new array of struct destination: the function's jumps to others. */
GArray *machine_code_exits(const struct machine_code *code, struct range function);

/* Removes from `starts`, a set of addresses, the functions that no pointer can lead to: nothing
 * exports them or takes their address, nor that of one that jumps to them. Reads all the binary. */
void machine_code_keep_referenced(const struct machine_code *code, GHashTable *starts);
