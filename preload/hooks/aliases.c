/* The C library's other ways to the heap, which an allocator may replace as well. */
#include "preload/calls/heap_call.h"
#include "preload/hooks/versions.h"

/* Wrappers around malloc call the internal names to get at the real one, and the hook in front of
 * the wrapper has then recorded the call. */
ALWAYS_INLINE bool comes_from_wrapper(uintptr_t caller)
{
    return next_ensure_resolved() &&
           (this_thread.allocator_depth || range_contains(&code_ranges.allocator, caller));
}

#define ACQUIRING_ALIAS(name, which, size, parameters, ...)      \
    HOOK void *name parameters                                   \
    {                                                            \
        if (comes_from_wrapper(CALLER()))                        \
            return next.name(__VA_ARGS__);                       \
        struct heap_call call = HEAP_CALL(which);                \
        acquire_begin(&call);                                    \
        return acquire_end(&call, next.name(__VA_ARGS__), size); \
    }

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
ACQUIRING_ALIAS(__libc_malloc, CALL_MALLOC, size, (size_t size), size)
ACQUIRING_ALIAS(__libc_calloc, CALL_CALLOC, (count * size), (size_t count, size_t size), count,
                size)
ACQUIRING_ALIAS(__libc_memalign, CALL_MEMALIGN, size, (size_t unit, size_t size), unit, size)
ACQUIRING_ALIAS(__libc_valloc, CALL_VALLOC, size, (size_t size), size)
ACQUIRING_ALIAS(__libc_pvalloc, CALL_PVALLOC, size, (size_t size), size)

HOOK void *__libc_realloc(void *block, size_t size)
{
    if (comes_from_wrapper(CALLER()))
        return next.__libc_realloc(block, size);
    struct heap_call call = HEAP_CALL(CALL_REALLOC);
    resize_begin(&call, block);
    return resize_end(&call, block, next.__libc_realloc(block, size), size);
}

HOOK void __libc_free(void *block)
{
    if (comes_from_wrapper(CALLER())) {
        next.__libc_free(block);
        return;
    }
    struct heap_call call = HEAP_CALL(CALL_FREE);
    release_begin(&call, block);
    next.__libc_free(block);
    release_end(&call, block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* The C library's own versions of these call malloc, which records. Those hooks end in a jump. */
typedef char *string_function(const char *string, size_t second);

LONG_WAY char *recorded_string(string_function *function, const char *string, size_t second,
                               uintptr_t caller)
{
    struct heap_call call = HEAP_CALL_FROM(CALL_MALLOC, caller);
    acquire_begin(&call);
    char *copy = function(string, second);
    return acquire_end(&call, copy, copy ? strlen(copy) + 1 : 0);
}

HOOK char *strdup(const char *string)
{
    next_ensure_resolved();
    if (!allocator_defines(next.strdup))
        return next.strdup(string);
    return recorded_string((void *)next.strdup, string, 0, CALLER());
}

HOOK char *strndup(const char *string, size_t most)
{
    next_ensure_resolved();
    if (!allocator_defines(next.strndup))
        return next.strndup(string, most);
    return recorded_string(next.strndup, string, most, CALLER());
}

HOOK char *realpath(const char *path, char *buffer)
{
    next_ensure_resolved();
    if (buffer || !allocator_defines(next.realpath))
        return next.realpath(path, buffer);
    return recorded_string((void *)next.realpath, path, 0, CALLER());
}

/* The C library's refuses to allocate, but an allocator's own has no versions. */
HOOK char *old_realpath(const char *path, char *buffer)
{
    next_ensure_resolved();
    if (buffer || !allocator_defines(next.old_realpath))
        return next.old_realpath(path, buffer);
    return recorded_string((void *)next.old_realpath, path, 0, CALLER());
}

VERSIONS_OF_REALPATH
