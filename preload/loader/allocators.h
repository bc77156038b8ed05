/* The allocators that have entry points of their own, and so a companion library. */
#pragma once

#include "preload/loader/lookup.h"
#include "ringbuf/format/vocabulary.h"

struct allocator_family {
    enum trace_call call;
    const char *mark;      /* a name that only this allocator defines, and no companion */
    const char *companion; /* its soname */
};

enum { ALLOCATOR_FAMILY_COUNT = 3 };

extern const struct allocator_family allocator_families[ALLOCATOR_FAMILY_COUNT];

const struct allocator_family *allocator_family_of(enum trace_call call);

/* Whether the module is the library of one of them. */
bool module_is_allocator(const struct link_map *module);

/* Each is NULL if it is not loaded. */
const struct link_map *allocator_module_after(const struct link_map *module,
                                              const struct allocator_family *family);
const struct link_map *allocator_companion(const struct allocator_family *family);

/* Whether the module imports one of the functions that the companion hooks. */
bool module_calls_allocator(const struct link_map *module, const struct allocator_family *family);
