/* Every form of C++'s operator new and delete. Each takes up to three arguments that fit in
 * registers, so one type serves to forward them all. */
#include "preload/calls/fast_record.h"

typedef void *operator_new(size_t size, size_t second, size_t third);
typedef void operator_delete(void *block, size_t second, size_t third);

struct new_form {
    enum operator_index index;
    enum trace_call call;
    bool aligned, throws;
};

ALWAYS_INLINE void *allocate_as_runtime_would(size_t size, size_t alignment)
{
    size_t wanted = size ? size : 1;
    if (!alignment)
        return next.program_malloc(wanted);
    if (alignment < sizeof(void *))
        alignment = sizeof(void *);
    size_t rounded = (wanted + alignment - 1) & ~(alignment - 1);
    return rounded < wanted ? NULL : next.program_aligned_alloc(alignment, rounded);
}

/* The runtime tries again, calls the new-handler and throws. Its own call to malloc records. */
static void *leave_to_runtime(struct new_form form, size_t size, size_t second, size_t third)
{
    operator_new *runtime = next_operator_anywhere(form.index);
    if (!runtime && form.throws)
        abort();
    return runtime ? runtime(size, second, third) : NULL;
}

ALWAYS_INLINE void *hook_new(struct heap_call call, struct new_form form, size_t size,
                             size_t second, size_t third)
{
    next_ensure_resolved();
    enum operator_route route = operators.routes[form.index];
    if (__builtin_expect(route == ROUTE_MALLOC, 1)) {
        acquire_begin(&call);
        void *block = allocate_as_runtime_would(size, form.aligned ? second : 0);
        return acquire_end(&call, block, size) ? block
                                               : leave_to_runtime(form, size, second, third);
    }
    operator_new *definition = operators.next[form.index];
    if (route != ROUTE_ALLOCATOR)
        return definition(size, second, third);
    unguarded_begin(&call);
    return unguarded_end(&call, definition(size, second, third), size);
}

ALWAYS_INLINE void hook_delete(struct heap_call call, enum operator_index index, void *block,
                               size_t second, size_t third)
{
    next_ensure_resolved();
    enum operator_route route = operators.routes[index];
    operator_delete *definition = operators.next[index];
    if (__builtin_expect(route == ROUTE_PROGRAM, 0)) {
        definition(block, second, third);
        return;
    }
    release_begin(&call, block);
    if (route == ROUTE_MALLOC)
        next.program_free(block);
    else
        definition(block, second, third);
    release_end(&call, block);
}

/* The forms without an alignment, where they only stand for malloc, may take the fast paths. */
ALWAYS_INLINE enum fast_path_way way_of_new(const struct new_form *form, size_t size)
{
    return !form->aligned && size && operators.routes[form->index] == ROUTE_MALLOC
               ? fast_path_way()
               : GO_THE_LONG_WAY;
}

__attribute__((noinline)) static void *fast_recorded_new(size_t size, size_t second, size_t third,
                                                         const struct new_form *form)
{
    struct walk_origin origin = WALK_ORIGIN();
    void *block = fast_record_allocation(form->call, next.malloc(size), size, &origin);
    return block ? block : leave_to_runtime(*form, size, second, third);
}

ALWAYS_INLINE void *fast_path_new(enum fast_path_way way, size_t size)
{
    if (fast_path_counts(way, size))
        return fast_path_count_allocation(next.malloc(size), size);
    return way == ONLY_FORWARD ? next.malloc(size) : NULL;
}

#define NEW(name, which, ...)                                                                 \
    static const struct new_form form##name = {                                               \
        .index = OPERATOR##name, .call = (which), __VA_ARGS__};                               \
    LONG_WAY void *recorded##name(size_t size, size_t second, size_t third, uintptr_t caller) \
    {                                                                                         \
        return hook_new(HEAP_CALL_FROM(which, caller), form##name, size, second, third);      \
    }                                                                                         \
    HOOK void *name(size_t size, size_t second, size_t third)                                 \
    {                                                                                         \
        enum fast_path_way way = way_of_new(&form##name, size);                               \
        if (fast_path_records(way, size))                                                     \
            return fast_recorded_new(size, second, third, &form##name);                       \
        void *block = fast_path_new(way, size);                                               \
        return block ? block : recorded##name(size, second, third, CALLER());                 \
    }

#define DELETE(name, which)                                                                  \
    LONG_WAY void recorded##name(void *block, size_t second, size_t third, uintptr_t caller) \
    {                                                                                        \
        hook_delete(HEAP_CALL_FROM(which, caller), OPERATOR##name, block, second, third);    \
    }                                                                                        \
    HOOK void name(void *block, size_t second, size_t third)                                 \
    {                                                                                        \
        enum fast_path_way way = operators.routes[OPERATOR##name] == ROUTE_MALLOC            \
                                     ? fast_path_way_to_free(block)                          \
                                     : GO_THE_LONG_WAY;                                      \
        if (way == ONLY_FORWARD)                                                             \
            next.free(block);                                                                \
        else if (way == RECORD_FAST)                                                         \
            fast_record_free(block, which);                                                  \
        else                                                                                 \
            recorded##name(block, second, third, CALLER());                                  \
    }

NEW(_Znwm, CALL_NEW, .throws = true)
NEW(_ZnwmRKSt9nothrow_t, CALL_NEW, .throws = false)
NEW(_ZnwmSt11align_val_t, CALL_NEW, .aligned = true, .throws = true)
NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, CALL_NEW, .aligned = true)
NEW(_Znam, CALL_NEW_ARRAY, .throws = true)
NEW(_ZnamRKSt9nothrow_t, CALL_NEW_ARRAY, .throws = false)
NEW(_ZnamSt11align_val_t, CALL_NEW_ARRAY, .aligned = true, .throws = true)
NEW(_ZnamSt11align_val_tRKSt9nothrow_t, CALL_NEW_ARRAY, .aligned = true)

DELETE(_ZdlPv, CALL_DELETE)
DELETE(_ZdlPvm, CALL_DELETE)
DELETE(_ZdlPvRKSt9nothrow_t, CALL_DELETE)
DELETE(_ZdlPvSt11align_val_t, CALL_DELETE)
DELETE(_ZdlPvmSt11align_val_t, CALL_DELETE)
DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t, CALL_DELETE)
DELETE(_ZdaPv, CALL_DELETE_ARRAY)
DELETE(_ZdaPvm, CALL_DELETE_ARRAY)
DELETE(_ZdaPvRKSt9nothrow_t, CALL_DELETE_ARRAY)
DELETE(_ZdaPvSt11align_val_t, CALL_DELETE_ARRAY)
DELETE(_ZdaPvmSt11align_val_t, CALL_DELETE_ARRAY)
DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t, CALL_DELETE_ARRAY)
