#include "preload/stacks/stored_stacks.h"

#include "preload/state/process.h"
#include "preload/system/memory.h"
#include "preload/walker/walker.h"
#include "ringbuf/write/tables.h"

enum {
    INDEX_BITS = 15,
    PROBES = 16,
    /* Tables are never overwritten. Past this, new stacks are written with each event. */
    MOST_BYTES = 2 << 20,
};

static _Atomic(_Atomic ring_ref *) index_by_hash;
static _Atomic uint32_t bytes_stored;

void stored_stacks_start_process(void)
{
    index_by_hash = NULL;
    bytes_stored = 0;
}

static _Atomic ring_ref *ensure_index(void)
{
    _Atomic ring_ref *none = NULL;
    if (!index_by_hash)
        atomic_compare_exchange_strong(
            &index_by_hash, &none, private_memory(((1 << INDEX_BITS) + PROBES) * sizeof(ring_ref)));
    return index_by_hash;
}

static size_t first_place(const uint32_t *ids, uint32_t depth)
{
    uint64_t hash = depth;
    for (uint32_t i = 0; i < depth; i++)
        hash = (hash << 7 | hash >> 57) + hash + ids[i];
    return hash * UINT64_C(0x9e3779b97f4a7c15) >> (64 - INDEX_BITS);
}

static bool holds(ring_ref entry, const uint32_t *ids, uint32_t depth)
{
    const struct ring_stored_stack *stored = ring_table_at(&process->ring, entry);
    uint32_t same = 0;
    while (stored->depth == depth && same < depth && stored->frames[same] == ids[same])
        same++;
    return stored->depth == depth && same == depth;
}

static ring_ref store(const uint32_t *ids, uint32_t depth)
{
    size_t size = sizeof(struct ring_stored_stack) + depth * sizeof *ids;
    ring_ref entry =
        bytes_stored < MOST_BYTES ? ring_table_add(&process->ring, size, RING_TABLE_UNIT) : 0;
    if (!entry)
        return 0;
    bytes_stored += size;
    struct ring_stored_stack *stored = ring_table_at(&process->ring, entry);
    stored->depth = depth;
    for (uint32_t i = 0; i < depth; i++)
        stored->frames[i] = ids[i];
    return entry;
}

uint32_t walker_host_stack_id(const uint32_t *ids, uint32_t depth)
{
    _Atomic ring_ref *index = ensure_index();
    for (size_t i = first_place(ids, depth), end = i + PROBES; index && i < end; i++) {
        ring_ref entry = index[i];
        /* Of two threads that race here, one's entry is only not found again. */
        if (!entry) {
            entry = store(ids, depth);
            index[i] = entry;
            return entry;
        }
        if (holds(entry, ids, depth))
            return entry;
    }
    return 0;
}
