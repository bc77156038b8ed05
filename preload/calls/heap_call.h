/* Records one call to the allocator. A release is published before the real call and an acquisition
 * after it, so that nobody is seen to get an address that its last owner still holds.
 *
 *     struct heap_call call = HEAP_CALL(CALL_MALLOC);
 *     acquire_begin(&call);
 *     return acquire_end(&call, next.malloc(size), size);
 */
#pragma once

#include "preload/lifecycle/early_calls.h"
#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"
#include "preload/sampling/fast_path.h"
#include "preload/stacks/modules.h"
#include "preload/state/heap_call_state.h"
#include "preload/state/settings.h"

/* For a hook's long way, which is a function of its own so that the fast path needs no frame. */
#define LONG_WAY __attribute__((noinline)) static

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

/* As heap_call_is_programs(), in any state of the thread. It starts the process if need be. */
bool heap_call_is_programs_slowly(uintptr_t caller);

/* `block` is not NULL. Both take or retire its sample, and count it even where there is no lane. */
void record_allocation(const struct heap_call *call, void *block, size_t size, uint64_t duration);
void record_free(const struct heap_call *call, void *block);

/* The loader has called calloc, perhaps because it is loading a module. */
void note_loaders_allocation(void *block, size_t count, size_t unit);

/* False for the allocator's calls to itself, and where nothing is traced. */
ALWAYS_INLINE bool heap_call_is_programs(const struct heap_call *call)
{
    fast_path_suspend();
    if (__builtin_expect(thread_is_ready() && !this_thread.allocator_depth && !this_thread.muted,
                         1))
        return true;
    return heap_call_is_programs_slowly(call->caller);
}

/* For a function behind the hooks that the program may have looked up. A wrapper of malloc finds it
 * in the same way, and the call that it passes on has been recorded. */
ALWAYS_INLINE bool call_is_from_behind_hooks(uintptr_t caller)
{
    return this_thread.allocator_depth || code_serves_heap_calls(caller);
}

/* The counterpart of heap_call_is_programs(), once the allocator has returned. */
ALWAYS_INLINE void heap_call_returns(void)
{
    if (__builtin_expect(!this_thread.allocator_depth && !this_thread.muted, 1))
        fast_path_resume();
}

/* The first step of every call. If it is true, the thread's state must not be touched. */
ALWAYS_INLINE bool heap_call_is_early(struct heap_call *call)
{
    return call->is_early = !next_ensure_resolved();
}

ALWAYS_INLINE void enter_allocator(struct heap_call *call)
{
    INVARIANT(this_thread.allocator_depth < UINT8_MAX);
    call->outer_depth = this_thread.allocator_depth++;
}

/* It does not count down: a signal handler that jumps resets the depth, and may yet return here. */
ALWAYS_INLINE void leave_allocator(const struct heap_call *call)
{
    this_thread.allocator_depth = call->outer_depth;
}

ALWAYS_INLINE void start_timing(struct heap_call *call)
{
    if (__builtin_expect(settings.latency, 0))
        call->start_ticks = ring_clock_ticks(settings.clock);
}

ALWAYS_INLINE uint64_t stop_timing(const struct heap_call *call)
{
    if (__builtin_expect(settings.latency, 0))
        return ring_clock_ticks(settings.clock) - call->start_ticks;
    return RING_NOT_TIMED;
}

ALWAYS_INLINE void acquire_begin(struct heap_call *call)
{
    if (heap_call_is_early(call))
        return;
    call->recorded = heap_call_is_programs(call);
    enter_allocator(call);
    start_timing(call);
}

ALWAYS_INLINE void *acquire_end(struct heap_call *call, void *block, size_t size)
{
    if (__builtin_expect(call->is_early, 0))
        return early_calls_add(call->call, NULL, block, size);
    uint64_t duration = stop_timing(call);
    leave_allocator(call);
    if (__builtin_expect(call->recorded && block, 1))
        record_allocation(call, block, size, duration);
    heap_call_returns();
    return block;
}

/* For a call that may throw, so that no guard can be set: a hook within may record the block first.
 */
ALWAYS_INLINE void unguarded_begin(struct heap_call *call)
{
    if (heap_call_is_early(call))
        return;
    call->recorded = heap_call_is_programs(call);
    this_thread.last_recorded = NULL;
    start_timing(call);
}

ALWAYS_INLINE void *unguarded_end(struct heap_call *call, void *block, size_t size)
{
    if (__builtin_expect(call->is_early, 0))
        return early_calls_add(call->call, NULL, block, size);
    uint64_t duration = stop_timing(call);
    if (call->recorded && block && block != this_thread.last_recorded)
        record_allocation(call, block, size, duration);
    heap_call_returns();
    return block;
}

/* For realloc, whose outcome is known only afterwards. `old_block` may be NULL. */
void resize_begin(struct heap_call *call, void *old_block);
void *resize_end(struct heap_call *call, void *old_block, void *block, size_t size);

/* `block` may be NULL. */
ALWAYS_INLINE void release_begin(struct heap_call *call, void *block)
{
    if (heap_call_is_early(call))
        return;
    /* A timed free is a resize to nothing: its record has to wait for its duration. */
    if (__builtin_expect(settings.latency, 0)) {
        resize_begin(call, block);
        return;
    }
    if (heap_call_is_programs(call) && block)
        record_free(call, block);
    call->recorded = false;
    enter_allocator(call);
}

ALWAYS_INLINE void release_end(struct heap_call *call, void *block)
{
    if (__builtin_expect(call->recorded | call->is_early, 0)) {
        resize_end(call, block, NULL, 0);
        return;
    }
    leave_allocator(call);
    heap_call_returns();
}
