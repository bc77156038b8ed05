/* The next definitions of C++'s operator new and delete, and who is behind each. */
#pragma once

#include "preload/loader/lookup.h"

/* clang-format off */
/* Every form of operator new and delete, by its mangled name. */
#define FOR_EACH_OPERATOR(X) \
    X(_Znwm) X(_ZnwmRKSt9nothrow_t) X(_ZnwmSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t) \
    X(_Znam) X(_ZnamRKSt9nothrow_t) X(_ZnamSt11align_val_t) X(_ZnamSt11align_val_tRKSt9nothrow_t) \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdlPvSt11align_val_t) \
    X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
    X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvRKSt9nothrow_t) X(_ZdaPvSt11align_val_t) \
    X(_ZdaPvmSt11align_val_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* clang-format on */

#define OPERATOR_INDEX(name) OPERATOR##name,
enum operator_index { FOR_EACH_OPERATOR(OPERATOR_INDEX) OPERATOR_COUNT };

/* Without pointers, since it is read before relocation. */
enum { OPERATOR_NAME_SIZE = 40 };
extern __attribute__((visibility("hidden")))
const char operator_names[OPERATOR_COUNT][OPERATOR_NAME_SIZE];

/* Who serves a form of new or delete. */
enum operator_route {
    ROUTE_UNRESOLVED,
    /* The C++ runtime or nobody: it would only call malloc or free, so the hook does that. */
    ROUTE_MALLOC,
    /* An allocator itself, which need not pass through malloc. */
    ROUTE_ALLOCATOR,
    /* The program's own replacement, or a runtime that may lead to it. Its blocks are seen where it
     * gets them, from malloc or mmap. */
    ROUTE_PROGRAM,
};

struct operators {
    void *next[OPERATOR_COUNT];
    enum operator_route routes[OPERATOR_COUNT];
};

/* Filled by next_resolve(). */
extern __attribute__((visibility("hidden"))) struct operators operators;

/* `allocator` is the module that serves malloc, or NULL for the C library. `sees_malloc` is false
 * if the program has put an allocator in front of the hooks. */
void operators_resolve(const struct link_map *allocator, bool sees_malloc);

/* An operator's next definition, looking also in C++ runtimes that were loaded since the start.
 * NULL if there is none. That search takes the loader's lock. */
void *next_operator_anywhere(enum operator_index index);

/* Whether it defines a form of new or delete without being the C++ runtime. */
bool module_replaces_operators(const struct link_map *module);
