/* The allocators that have entry points of their own, and so a companion library. */
#pragma once

#include "preload/loader/lookup.h"
#include "ringbuf/format/vocabulary.h"

/* Without pointers, since it is read before relocation. */
struct allocator_family {
    enum trace_call call;
    char mark[12];      /* a name that only this allocator defines, and no companion */
    char companion[24]; /* its soname */
};

enum { ALLOCATOR_FAMILY_COUNT = 3 };

extern __attribute__((visibility("hidden")))
const struct allocator_family allocator_families[ALLOCATOR_FAMILY_COUNT];

const struct allocator_family *allocator_family_of(enum trace_call call);

/* The one whose library the module is, or NULL. */
const struct allocator_family *allocator_family_in(const struct link_map *module);

/* Whether it is that, and would serve malloc if it came first. */
bool module_is_known_allocator(const struct link_map *module);

/* Each is NULL if it is not loaded. */
const struct link_map *allocator_module_after(const struct link_map *module,
                                              const struct allocator_family *family);
const struct link_map *allocator_companion(const struct allocator_family *family);

/* Whether the name is of the kind that the companion hooks, and whether a module imports one. */
bool allocator_has_entry_point(const struct allocator_family *family, const char *name);
bool module_calls_allocator(const struct link_map *module, const struct allocator_family *family);
