/* Where the calls and jumps in one module's binary lead. It keeps no descriptor, and little code.
 * The names of imports last as long as it does. */
#pragma once

#include "reader/model/jump_map.h"
#include "reader/symbols/search.h"
#include "reader/symbols/symbol_table.h"

/* NULL if the binary is gone, or is for an unknown processor. */
struct machine_code *machine_code_new(struct search *search, const struct module *module);
void machine_code_free(struct machine_code *code);

const struct symbol_table *machine_code_symbols(const struct machine_code *code);

/* The bytes of its sections of code. */
uint64_t machine_code_size(const struct machine_code *code);

/* A new array with the sorted struct range of each function, whether or not it has a symbol. */
GArray *machine_code_functions(const struct machine_code *code);

/* The function that holds `address`. Its end is 0 if there is none. */
struct range machine_code_function(const struct machine_code *code, uint64_t address);

struct destination machine_code_call_before(const struct machine_code *code,
                                            uint64_t return_address);

/* A new array of struct destination: the function's jumps to others. */
GArray *machine_code_exits(const struct machine_code *code, struct range function);

/* Removes from `starts`, a set of addresses, the functions that no pointer can lead to: nothing
 * exports them or takes their address, nor that of one that jumps to them. Reads all the binary. */
void machine_code_keep_referenced(const struct machine_code *code, GHashTable *starts);
