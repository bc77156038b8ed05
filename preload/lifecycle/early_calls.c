#include "preload/lifecycle/early_calls.h"

#include "preload/lifecycle/record.h"

enum { MOST_KEPT = 256 };

/* There is only one thread yet. */
static struct early_call {
    enum trace_call call;
    const void *old_block, *block;
    size_t size;
} calls[MOST_KEPT + 1];
static size_t count;
static bool is_new_resize; /* which may look just like the one before */
static struct ring_totals unkept;

void early_calls_lose_one(void)
{
    process->calls_while_starting++;
}

static enum ring_record_kind kind_of(const struct early_call *call)
{
    enum ring_record_kind acquisition = call->old_block ? RING_REALLOC : RING_ALLOC;
    return call->block ? acquisition : RING_FREE;
}

void early_calls_begin_resize(void)
{
    is_new_resize = true;
}

void *early_calls_add(enum trace_call call, const void *old_block, void *block, size_t size)
{
    /* A hook that another hook has led to has added the same call. */
    const struct early_call *last = count ? &calls[count - 1] : NULL;
    if ((!old_block && !block) ||
        (last && last->block == block && last->old_block == old_block && !is_new_resize))
        return block;
    is_new_resize = false;
    /* The last slot takes all that are too many, for the test above. */
    struct early_call *slot = &calls[count <= MOST_KEPT ? count++ : MOST_KEPT];
    *slot = (struct early_call){call, old_block, block, size};
    if (count > MOST_KEPT) {
        early_calls_lose_one();
        ring_count_heap_call(&unkept, kind_of(slot), size);
    }
    return block;
}

static struct ring_heap_record record_of(const struct early_call *call)
{
    return (struct ring_heap_record){
        .kind = kind_of(call),
        .call = call->call,
        .address = (uintptr_t)(call->block ? call->block : call->old_block),
        .old_address = (uintptr_t)call->old_block,
        .size = call->size,
        .duration = RING_NOT_TIMED,
    };
}

static void add_to_totals(struct ring_totals *totals)
{
    totals->frees += unkept.frees;
    totals->bytes_allocated += unkept.bytes_allocated;
    for (size_t i = 0; i < SIZE_CLASS_COUNT; i++)
        totals->size_classes[i] += unkept.size_classes[i];
}

void early_calls_record(struct lane *lane)
{
    if (count > MOST_KEPT && current_mode(lane) != MODE_PAUSED)
        add_to_totals(&process->ring.header->laneless_totals);
    for (size_t i = 0; i < count && i < MOST_KEPT; i++) {
        struct ring_heap_record record = record_of(&calls[i]);
        struct entry released = take_entry(calls[i].old_block);
        enum trace_mode mode = current_mode(lane);
        if (!mode_sees_every_call(mode)) {
            count_laneless_heap_call(&record, released);
            continue;
        }
        if (record.kind == RING_REALLOC && mode != MODE_HEAP)
            ring_lane_write(&lane->writer,
                            &(struct ring_general_record){.kind = RING_MAY_RELEASE,
                                                          .words = {record.old_address}});
        record_seen_call(lane, mode, &record, released);
    }
}
