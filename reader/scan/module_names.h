/* The files behind a process's modules, and the names of their variables. What was read of a module
 * is kept for the next process that has it. */
#pragma once

#include "reader/model/trace.h"
#include "reader/scan/loaded_modules.h"

struct module_names;

/* `debug_folders` is as for symbols_new(). */
struct module_names *module_names_new(struct trace *trace, const char *const *debug_folders);
void module_names_free(struct module_names *names);

/* Its id in the trace, to which it is added if it is new. */
uint32_t module_names_id(struct module_names *names, const struct loaded_module *module);

/* A descriptor of the file that ran, which the caller closes; or -1. */
int module_names_open(struct module_names *names, const struct loaded_module *module);

struct variable {
    const char *symbol; /* as the file has it; NULL if there is none */
    uint64_t start;
};

/* `offset` is the address as the file gives it, or the place in the module's TLS. */
struct variable module_names_variable(struct module_names *names, uint32_t module, uint64_t offset,
                                      bool is_thread_local);

/* The name in the source, which the caller frees. */
char *variable_name(struct variable variable);
