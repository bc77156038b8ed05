/* The C allocation functions. */
#include "preload/heap_call.h"

/* The C library's sized frees and reallocarray only call free and realloc, which would record the
 * call again. So their hooks call those directly, unless another allocator has its own. */
static bool allocator_defines(const void *function)
{
    return range_contains(&next.allocator_code, (uintptr_t)function);
}

HOOK void *malloc(size_t size)
{
    struct heap_call call = HEAP_CALL(CALL_MALLOC);
    acquire_begin(&call);
    return acquire_end(&call, next.malloc(size), size);
}

HOOK void *calloc(size_t count, size_t size)
{
    struct heap_call call = HEAP_CALL(CALL_CALLOC);
    acquire_begin(&call);
    void *block = acquire_end(&call, next.calloc(count, size), count * size);
    if (range_contains(&next.loader_code, call.origin.pc) && call.recorded && block)
        modules_loader_allocated(block, count * size);
    return block;
}

HOOK void *realloc(void *block, size_t size)
{
    struct heap_call call = HEAP_CALL(CALL_REALLOC);
    resize_begin(&call, block);
    return resize_end(&call, block, next.realloc(block, size), size);
}

HOOK void *reallocarray(void *block, size_t count, size_t size)
{
    struct heap_call call = HEAP_CALL(CALL_REALLOCARRAY);
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    resize_begin(&call, block);
    void *resized = allocator_defines(next.reallocarray) ? next.reallocarray(block, count, size)
                                                         : next.program_realloc(block, bytes);
    return resize_end(&call, block, resized, bytes);
}

HOOK void free(void *block)
{
    struct heap_call call = HEAP_CALL(CALL_FREE);
    release_begin(&call, block);
    next.free(block);
    release_end(&call, block);
}

HOOK void free_sized(void *block, size_t size)
{
    struct heap_call call = HEAP_CALL(CALL_FREE_SIZED);
    release_begin(&call, block);
    if (allocator_defines(next.free_sized))
        next.free_sized(block, size);
    else
        next.program_free(block);
    release_end(&call, block);
}

HOOK void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    struct heap_call call = HEAP_CALL(CALL_FREE_ALIGNED_SIZED);
    release_begin(&call, block);
    if (allocator_defines(next.free_aligned_sized))
        next.free_aligned_sized(block, alignment, size);
    else
        next.program_free(block);
    release_end(&call, block);
}

HOOK int posix_memalign(void **result, size_t alignment, size_t size)
{
    struct heap_call call = HEAP_CALL(CALL_POSIX_MEMALIGN);
    acquire_begin(&call);
    int error = next.posix_memalign(result, alignment, size);
    acquire_end(&call, error ? NULL : *result, size);
    return error;
}

HOOK void *aligned_alloc(size_t alignment, size_t size)
{
    struct heap_call call = HEAP_CALL(CALL_ALIGNED_ALLOC);
    acquire_begin(&call);
    return acquire_end(&call, next.aligned_alloc(alignment, size), size);
}

HOOK void *memalign(size_t alignment, size_t size)
{
    struct heap_call call = HEAP_CALL(CALL_MEMALIGN);
    acquire_begin(&call);
    return acquire_end(&call, next.memalign(alignment, size), size);
}

HOOK void *valloc(size_t size)
{
    struct heap_call call = HEAP_CALL(CALL_VALLOC);
    acquire_begin(&call);
    return acquire_end(&call, next.valloc(size), size);
}

HOOK void *pvalloc(size_t size)
{
    struct heap_call call = HEAP_CALL(CALL_PVALLOC);
    acquire_begin(&call);
    return acquire_end(&call, next.pvalloc(size), size);
}
