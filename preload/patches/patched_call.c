/* Records a call that has come through the thunk, by the shape of its function. */
#include <unwind.h>

#include "preload/calls/heap_call.h"
#include "preload/loader/stubs.h"
#include "preload/patches/thunk.h"
#include "preload/state/patching.h"

struct patched_call {
    uint64_t stack_arguments[4];
    uint64_t arguments[PATCH_MOST_ARGUMENTS], result, other_registers[2];
    uintptr_t original;
    uint8_t vectors[16][16];

    struct patch_shape shape;
    void *block;
    size_t size;
    struct heap_call heap;
};

_Static_assert(offsetof(struct patched_call, arguments) == CALL_REGISTERS &&
                   offsetof(struct patched_call, original) == CALL_ORIGINAL &&
                   offsetof(struct patched_call, vectors) == CALL_VECTORS &&
                   sizeof(struct patched_call) <= CALL_SIZE,
               "the assembler has other offsets");

/* What the thunk's frame pointer points at. */
struct thunk_frame {
    uintptr_t callers_fp, callers_r11, return_address;
    char callers_stack[];
};

static uint64_t argument(const struct patched_call *call, unsigned number, uint64_t otherwise)
{
    return number ? call->arguments[number - 1] : otherwise;
}

static bool release_visited(const void *heap, const void *area, void *block, size_t size,
                            void *destruction)
{
    (void)heap, (void)area, (void)size;
    struct heap_call call = *(const struct heap_call *)destruction;
    release_begin(&call, block);
    release_end(&call, block);
    return true;
}

static void release_heap(struct patched_call *call, const struct patch *patch)
{
    typedef bool visitor(void *heap, bool blocks, __typeof__(release_visited) *each, void *context);
    if (patch->to_visitor)
        ((visitor *)((uintptr_t)patch + (uintptr_t)patch->to_visitor))(
            call->block, true, release_visited, &call->heap);
    else if (process_ensure_started())
        process->ring.header->bypass = RING_BYPASS_DESTROYED_HEAP;
}

void patched_call_begin(struct patched_call *call, const struct patched_function *function,
                        const struct thunk_frame *frame)
{
    struct patch_shape shape = function->shape;
    bool is_stub = (uintptr_t)function - (uintptr_t)stub_functions < sizeof stub_functions;
    if (is_stub && call_is_from_behind_hooks(frame->return_address))
        shape.kind = PATCH_INTERNAL;
    call->shape = shape;
    call->original = (uintptr_t)function + (uintptr_t)function->to_original;
    call->block = (void *)argument(call, shape.block, 0);
    if (__builtin_mul_overflow(argument(call, shape.count, 1), argument(call, shape.size, 0),
                               &call->size))
        call->size = SIZE_MAX;
    call->heap = (struct heap_call){
        .call = shape.call,
        .caller = frame->return_address,
        .origin = {frame->return_address, (uintptr_t)frame->callers_stack, frame->callers_fp},
    };
    if (shape.kind <= PATCH_DUPLICATE)
        acquire_begin(&call->heap);
    else if (shape.kind <= PATCH_RESIZE_IN_PLACE)
        resize_begin(&call->heap, call->block);
    else if (shape.kind == PATCH_RELEASE)
        release_begin(&call->heap, call->block);
    else if (shape.kind == PATCH_RELEASE_HEAP)
        release_heap(call, (const struct patch *)function);
    in_patched_function = true;
}

void patched_call_end(struct patched_call *call)
{
    struct heap_call *heap = &call->heap;
    void *result = (void *)call->result;
    in_patched_function = false;
    switch ((enum patch_kind)call->shape.kind) {
    case PATCH_ACQUIRE:
        acquire_end(heap, result, call->size);
        if (heap->call == CALL_CALLOC && heap->recorded && result &&
            range_contains(&code_ranges.loader, heap->caller))
            note_loaders_allocation(result, argument(call, call->shape.count, 1),
                                    argument(call, call->shape.size, 0));
        break;
    case PATCH_ACQUIRE_INTO:
        acquire_end(heap, (int)call->result ? NULL : *(void **)call->block, call->size);
        break;
    case PATCH_DUPLICATE:
        acquire_end(heap, call->block ? NULL : result, result ? strlen(result) + 1 : 0);
        break;
    case PATCH_RESIZE:
        resize_end(heap, call->block, result, call->size);
        break;
    case PATCH_RESIZE_OR_FREE:
        resize_end(heap, call->block, result, result ? call->size : 0);
        break;
    case PATCH_RESIZE_IN_PLACE:
        resize_end(heap, call->block, call->result >= call->size ? call->block : NULL, call->size);
        break;
    case PATCH_RELEASE:
        release_end(heap, call->block);
        break;
    case PATCH_RELEASE_HEAP:
    case PATCH_INTERNAL:
        break;
    }
    if (patching.has_malloc && thread_is_ready() && ledger_misses_a_function() &&
        !process->ring.header->bypass)
        process->ring.header->bypass = RING_BYPASS_UNKNOWN_FUNCTION;
}

/* The thunk's personality: an exception is passing through it, so the call will never end. */
_Unwind_Reason_Code patched_call_unwinds(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        thread_abandon_calls();
    return _URC_CONTINUE_UNWIND;
}
