/* The C allocation functions. */
#include "preload/calls/fast_record.h"

LONG_WAY void *recorded_malloc(size_t size, uintptr_t caller)
{
    struct heap_call call = HEAP_CALL_FROM(CALL_MALLOC, caller);
    acquire_begin(&call);
    return acquire_end(&call, next.malloc(size), size);
}

/* Apart, so that the hook itself needs no frame. */
__attribute__((noinline)) static void *counted_malloc(size_t size)
{
    return fast_path_count_allocation(next.malloc(size), size);
}

__attribute__((noinline)) static void *fast_recorded_malloc(size_t size)
{
    struct walk_origin origin = WALK_ORIGIN();
    return fast_record_allocation(CALL_MALLOC, next.malloc(size), size, &origin);
}

HOOK void *malloc(size_t size)
{
    enum fast_path_way way = fast_path_way();
    if (fast_path_counts(way, size))
        return counted_malloc(size);
    if (fast_path_records(way, size))
        return fast_recorded_malloc(size);
    return way == ONLY_FORWARD ? next.malloc(size) : recorded_malloc(size, CALLER());
}

LONG_WAY void *recorded_calloc(size_t count, size_t size, uintptr_t caller)
{
    struct heap_call call = HEAP_CALL_FROM(CALL_CALLOC, caller);
    acquire_begin(&call);
    void *block = acquire_end(&call, next.calloc(count, size), count * size);
    if (range_contains(&code_ranges.loader, caller) && call.recorded && block)
        note_loaders_allocation(block, count, size);
    return block;
}

__attribute__((noinline)) static void *fast_recorded_calloc(size_t count, size_t size)
{
    struct walk_origin origin = WALK_ORIGIN();
    return fast_record_allocation(CALL_CALLOC, next.calloc(count, size), count * size, &origin);
}

HOOK void *calloc(size_t count, size_t size)
{
    enum fast_path_way way =
        range_contains(&code_ranges.loader, CALLER()) ? GO_THE_LONG_WAY : fast_path_way();
    if (fast_path_counts(way, count * size))
        return fast_path_count_allocation(next.calloc(count, size), count * size);
    if (fast_path_records(way, count * size))
        return fast_recorded_calloc(count, size);
    return way == ONLY_FORWARD ? next.calloc(count, size) : recorded_calloc(count, size, CALLER());
}

LONG_WAY void *recorded_realloc(void *block, size_t size, uintptr_t caller)
{
    struct heap_call call = HEAP_CALL_FROM(CALL_REALLOC, caller);
    resize_begin(&call, block);
    return resize_end(&call, block, next.realloc(block, size), size);
}

HOOK void *realloc(void *block, size_t size)
{
    enum fast_path_way way = block_may_be_watched(block) ? GO_THE_LONG_WAY : fast_path_way();
    if (fast_path_counts(way, size)) {
        void *resized = next.realloc(block, size);
        if (resized && block)
            ring_count(&fast_path.totals->frees, 1);
        return fast_path_count_allocation(resized, size);
    }
    return way == ONLY_FORWARD ? next.realloc(block, size)
                               : recorded_realloc(block, size, CALLER());
}

/* The C library's sized frees and reallocarray only call free and realloc, which would record the
 * call again. So their hooks call those directly, unless another allocator has its own. */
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

LONG_WAY void recorded_free(void *block, uintptr_t caller)
{
    struct heap_call call = HEAP_CALL_FROM(CALL_FREE, caller);
    release_begin(&call, block);
    next.free(block);
    release_end(&call, block);
}

HOOK void free(void *block)
{
    enum fast_path_way way = fast_path_way_to_free(block);
    if (way == ONLY_FORWARD)
        next.free(block);
    else if (way == RECORD_FAST)
        fast_record_free(block, CALL_FREE);
    else
        recorded_free(block, CALLER());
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
