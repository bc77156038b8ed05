/* A companion library hooks one allocator's own entry points. libtrace.so cannot, since programs
 * probe for those names. Each line of a companion makes one hook:
 *
 *     ACQUIRE(mi_calloc, product(a, b))
 *
 * Every argument fits in a register, so one type serves to forward them all. They are `a` to `f`.
 */
#pragma once

#include "preload/companions/services.h"

typedef void *entry_point(size_t a, size_t b, size_t c, size_t d, size_t e, size_t f);

struct hook {
    const char *name;
    entry_point *next;
};

/* Each companion defines this. */
extern const enum trace_call companion_family;

/* Finds the allocator and libtrace.so, the first time. NULL if the latter is not loaded. */
const struct companion_services *companion_services(void);

/* A definition of the allocator's, or NULL. */
void *companion_find(const char *name);

/* SIZE_MAX if it overflows. */
static inline size_t product(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* The statements record around FORWARD(name), with `shim` and `call`, and return the result. */
#define HOOK_WITH(name, ...)                                                                \
    __attribute__((used, section("hooks"))) static struct hook hook_##name = {#name, NULL}; \
    __attribute__((visibility("default"))) entry_point entry_##name __asm__(#name);         \
    void *entry_##name(size_t a, size_t b, size_t c, size_t d, size_t e, size_t f)          \
    {                                                                                       \
        const struct companion_services *shim = companion_services();                       \
        if (!shim)                                                                          \
            return FORWARD(name);                                                           \
        struct heap_call call = HEAP_CALL(companion_family);                                \
        __VA_ARGS__                                                                         \
    }

#define FORWARD(name) hook_##name.next(a, b, c, d, e, f)

/* `size` may refer to the new `block`. */
#define ACQUIRE(name, size)                                                  \
    HOOK_WITH(name, shim->acquire_begin(&call); void *block = FORWARD(name); \
              return shim->acquire_end(&call, block, block ? (size) : 0);)

/* For those that may throw. */
#define ACQUIRE_OR_THROW(name, size)              \
    HOOK_WITH(name, shim->unguarded_begin(&call); \
              return shim->unguarded_end(&call, FORWARD(name), size);)

/* For those that return an error number, and store the block where `a` points. */
#define ACQUIRE_INTO(name, size)                                                         \
    HOOK_WITH(name, shim->acquire_begin(&call); void *error = FORWARD(name);             \
              shim->acquire_end(&call, (int)(intptr_t)error ? NULL : *(void **)a, size); \
              return error;)

/* `outcome` is the block afterwards, from the call's `result`. NULL with a size means that the old
 * one stays. */
#define RESIZE_TO(name, old, outcome, size)                                                    \
    HOOK_WITH(name, void *old_block = (void *)(old); shim->resize_begin(&call, old_block);     \
              void *result = FORWARD(name); shim->resize_end(&call, old_block, outcome, size); \
              return result;)

#define RESIZE(name, old, size) RESIZE_TO(name, old, result, size)

#define RELEASE(name)                                                     \
    HOOK_WITH(name, shim->release_begin(&call, (void *)a); FORWARD(name); \
              shim->release_end(&call, (void *)a); return NULL;)
