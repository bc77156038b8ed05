/* libtrace-mimalloc.so */
#include <string.h>

#include "preload/companions/companion.h"

const enum trace_call companion_family = CALL_MIMALLOC;

/* Most functions have a twin whose first argument is a heap, and two that also take an alignment.
 */
#define WITH_HEAP(KIND, name, ARGUMENTS) \
    APPLY(KIND, mi_##name, ARGUMENTS(a, b, c)) APPLY(KIND, mi_heap_##name, ARGUMENTS(b, c, d))
#define WITH_ALIGNMENT(KIND, name, ARGUMENTS)  \
    WITH_HEAP(KIND, name, ARGUMENTS)           \
    WITH_HEAP(KIND, name##_aligned, ARGUMENTS) \
    WITH_HEAP(KIND, name##_aligned_at, ARGUMENTS)
#define APPLY(KIND, ...) KIND(__VA_ARGS__)

#define SIZE(size, second, third) size
#define COUNT_SIZE(count, size, third) product(count, size)
#define BLOCK_SIZE(old, size, third) old, size
#define BLOCK_COUNT_SIZE(old, count, size) old, product(count, size)
#define STRING(first, second, third) strlen(block) + 1
#define FREED_ON_FAILURE(old, size, third) old, result ? (size) : 0

WITH_ALIGNMENT(ACQUIRE, malloc, SIZE)
WITH_ALIGNMENT(ACQUIRE, zalloc, SIZE)
WITH_ALIGNMENT(ACQUIRE, calloc, COUNT_SIZE)
WITH_HEAP(ACQUIRE, malloc_small, SIZE)
WITH_HEAP(ACQUIRE, zalloc_small, SIZE)
WITH_HEAP(ACQUIRE, mallocn, COUNT_SIZE)
WITH_HEAP(ACQUIRE, strdup, STRING)
WITH_HEAP(ACQUIRE, strndup, STRING)
ACQUIRE(mi_mbsdup, strlen(block) + 1)
ACQUIRE(mi_memalign, b)
ACQUIRE(mi_aligned_alloc, b)
ACQUIRE(_aligned_malloc, b)
ACQUIRE(mi_valloc, a)
ACQUIRE(mi_pvalloc, a)
ACQUIRE_INTO(mi_posix_memalign, c)

ACQUIRE_OR_THROW(mi_new, a)
ACQUIRE_OR_THROW(mi_new_nothrow, a)
ACQUIRE_OR_THROW(mi_new_aligned, a)
ACQUIRE_OR_THROW(mi_new_aligned_nothrow, a)
ACQUIRE_OR_THROW(mi_new_n, product(a, b))
ACQUIRE_OR_THROW(mi_heap_alloc_new, b)
ACQUIRE_OR_THROW(mi_heap_alloc_new_n, product(b, c))

WITH_ALIGNMENT(RESIZE, realloc, BLOCK_SIZE)
WITH_ALIGNMENT(RESIZE, rezalloc, BLOCK_SIZE)
WITH_ALIGNMENT(RESIZE, recalloc, BLOCK_COUNT_SIZE)
WITH_HEAP(RESIZE, reallocn, BLOCK_COUNT_SIZE)
WITH_HEAP(RESIZE, reallocf, FREED_ON_FAILURE)
RESIZE(reallocf, a, result ? b : 0)
RESIZE(mi_reallocarray, a, product(b, c))
RESIZE(mi_aligned_recalloc, a, product(b, c))
RESIZE(mi_aligned_offset_recalloc, a, product(b, c))
RESIZE(mi_new_realloc, a, b)
RESIZE(mi_new_reallocn, a, product(b, c))
RESIZE(mi_expand, a, b)
RESIZE(mi__expand, a, b)

RELEASE(mi_free)
RELEASE(mi_free_size)
RELEASE(mi_free_aligned)
RELEASE(mi_free_size_aligned)
RELEASE(mi_cfree)
RELEASE(cfree)
RELEASE(vfree)

/* Since mimalloc 3. A "theap" is a thread's part of a heap, and a "u" also tells a block's size. */
ACQUIRE(mi_theap_malloc, b)
ACQUIRE(mi_theap_malloc_small, b)
ACQUIRE(mi_theap_malloc_aligned, b)
ACQUIRE(mi_theap_zalloc, b)
ACQUIRE(mi_theap_zalloc_small, b)
ACQUIRE(mi_theap_zalloc_aligned, b)
ACQUIRE(mi_theap_calloc, product(b, c))
ACQUIRE_OR_THROW(mi_theap_alloc_new, b)
ACQUIRE_OR_THROW(mi_theap_alloc_new_nothrow, b)
ACQUIRE_OR_THROW(mi_theap_alloc_new_n, product(b, c))
RESIZE(mi_theap_realloc, b, c)
RESIZE(mi_theap_rezalloc, b, c)
ACQUIRE(mi_umalloc, a)
ACQUIRE(mi_umalloc_small, a)
ACQUIRE(mi_umalloc_aligned, a)
ACQUIRE(mi_uzalloc_small, a)
ACQUIRE(mi_uzalloc_aligned, a)
ACQUIRE(mi_ucalloc, product(a, b))
RESIZE(mi_urealloc, a, b)
RELEASE(mi_ufree)
RELEASE(mi_free_small)
RELEASE(mi_free_small_nonnull)

/* It stores NULL for a variable that is not set. */
ACQUIRE_INTO(mi_dupenv_s, a &&*(char **)a ? strlen(*(char **)a) + 1 : 0)

/* These take the place of a pointer to the block, and return an error number. */
#define RESIZE_IN_PLACE_OF(name)                                                              \
    RESIZE_TO(name, a ? *(void **)a : NULL, !a || (int)(intptr_t)result ? NULL : *(void **)a, \
              product(b, c))

RESIZE_IN_PLACE_OF(mi_reallocarr)
RESIZE_IN_PLACE_OF(reallocarr)

/* These allocate only where the caller has no buffer. */
#define RESOLVE_PATH(name, buffer)                                                           \
    HOOK_WITH(name, shim->acquire_begin(&call); char *path = FORWARD(name);                  \
              shim->acquire_end(&call, (buffer) ? NULL : path, path ? strlen(path) + 1 : 0); \
              return path;)

RESOLVE_PATH(mi_realpath, b)
RESOLVE_PATH(mi_heap_realpath, c)

static size_t wide_string_size(const uint16_t *string)
{
    size_t length = 0;
    while (string[length])
        length++;
    return (length + 1) * sizeof *string;
}

ACQUIRE(mi_wcsdup, wide_string_size(block))

static bool release_visited(const void *heap, const void *area, void *block, size_t size,
                            void *destruction)
{
    (void)heap, (void)area, (void)size;
    struct heap_call call = *(const struct heap_call *)destruction;
    companion_services()->release_begin(&call, block);
    companion_services()->release_end(&call, block);
    return true;
}

static void release_all_of(size_t heap, struct heap_call *call)
{
    bool (*visit)(size_t, bool, __typeof__(release_visited) *, void *) =
        companion_find("mi_heap_visit_blocks");
    if (visit)
        visit(heap, true, release_visited, call);
}

HOOK_WITH(mi_heap_destroy, release_all_of(a, &call); return FORWARD(mi_heap_destroy);)
