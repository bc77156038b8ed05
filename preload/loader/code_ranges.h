/* Where the code lies whose calls to the hooks are not simply the program's. */
#pragma once

#include "preload/loader/allocators.h"
#include "preload/loader/image.h"

struct code_ranges {
    struct address_range shim;
    struct address_range loader;    /* only its code: other modules may lie between its segments */
    struct address_range allocator; /* empty for the C library's allocator */
    struct address_range backend;   /* the library that does its work, if it is only a proxy */
    struct address_range wrapper;   /* a library before it that has heap functions, but no malloc */
    struct address_range unwinder;  /* libunwind's, if it walks the stacks */
    struct address_range companions[ALLOCATOR_FAMILY_COUNT];
    struct address_range
        known_allocators[ALLOCATOR_FAMILY_COUNT]; /* also if another serves malloc */
    bool allocator_only_wraps; /* it passes the calls on, and may be a library with other work */
};

/* Filled by next_resolve(). */
extern __attribute__((visibility("hidden"))) struct code_ranges code_ranges;

/* `allocator` is the module that serves malloc, or NULL for the C library. `wrapper` may be NULL.
 */
void code_ranges_resolve(const struct link_map *allocator, const struct link_map *wrapper);

static inline bool allocator_defines(const void *function)
{
    return range_contains(&code_ranges.allocator, (uintptr_t)function);
}

/* Whether the code is that of a library which manages heap memory itself. Its mappings and its data
 * are not the program's. */
bool code_is_allocators(uintptr_t code);

/* Whether the code is an allocator's, or that of a hook or a wrapper in front of one. */
bool code_serves_heap_calls(uintptr_t code);
