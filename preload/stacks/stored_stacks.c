#include "preload/stacks/stored_stacks.h"

#include "preload/state/dense_memory.h"
#include "preload/state/id_index.h"
#include "preload/state/process.h"
#include "preload/state/settings.h"
#include "preload/system/memory.h"
#include "ringbuf/write/tables.h"

static struct id_index index_by_hash;
static _Atomic uint32_t count;

void stored_stacks_start_process(void)
{
    index_by_hash.table = NULL;
    count = 0;
}

uint32_t stored_stack_count(void)
{
    return count;
}

static const struct ring_stored_stack *stack_at(ring_ref entry)
{
    return ring_table_at(&process->ring, entry);
}

static bool has_hash(uint32_t entry, uint64_t hash)
{
    return stack_at(entry)->hash == (uint32_t)hash;
}

/* The first `kept` frames are those of `base`. */
static ring_ref add(uint64_t hash, const uint32_t *ids, uint32_t depth, ring_ref base,
                    uint32_t kept)
{
    /* Each step along a chain of bases then gives a reader at least one frame. A base is 0 here
     * only on a scratch ring. */
    while (kept && base && stack_at(base)->kept >= kept)
        base = stack_at(base)->base;
    size_t size = sizeof(struct ring_stored_stack) + (depth - kept) * sizeof *ids;
    ring_ref entry =
        id_index_make_room(&index_by_hash) ? spare_table_entry(size, RING_TABLE_UNIT) : 0;
    if (!entry)
        return 0;
    struct ring_stored_stack *stored = ring_table_at(&process->ring, entry);
    *stored = (struct ring_stored_stack){(uint16_t)depth, (uint16_t)kept, base, (uint32_t)hash};
    for (uint32_t i = kept; i < depth; i++)
        stored->frames[i - kept] = ids[i];
    count++;
    id_index_add(&index_by_hash, hash, entry);
    return entry;
}

uint32_t walker_host_stack_id(const uint32_t *ids, uint32_t depth)
{
    uint64_t hash = ring_stack_hash(ids, depth);
    ring_ref entry = id_index_find(&index_by_hash, hash, has_hash, hash);
    return entry ? entry : add(hash, ids, depth, 0, 0);
}

ring_ref store_walked_stack(struct stack_hashes *hashes, const struct walked_stack *stack)
{
    if (__builtin_expect(!hashes->of_outermost, 0)) {
        /* For no frames, and for a marker beyond the limit. */
        size_t size = (settings.depth + 2) * sizeof *hashes->of_outermost;
        if (dense_memory_has_failed() || !(hashes->of_outermost = private_memory(size)))
            return 0;
    }
    uint32_t kept = hashes->last ? stack->kept : 0;
    uint64_t hash = hashes->of_outermost[kept];
    for (uint32_t i = kept; i < stack->depth; i++)
        hashes->of_outermost[i + 1] = hash = ring_mix(hash, stack->ids[i]);

    ring_ref entry = id_index_find(&index_by_hash, hash, has_hash, hash);
    return hashes->last = entry ? entry : add(hash, stack->ids, stack->depth, hashes->last, kept);
}
