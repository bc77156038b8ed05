#include "preload/sampling/samples.h"

#include "preload/system/memory.h"
#include "ringbuf/write/tables.h"

enum {
    INDEX_BITS = 16,
    PROBES = 64,
    /* The level rises by one for each SAMPLES_PER_LEVEL live samples beyond the first few. */
    SAMPLES_AT_FIRST_LEVEL = 16384,
    SAMPLES_PER_LEVEL = 1024,
    SMALLEST_CAPACITY = 16,
    CAPACITY_CLASSES = 7,
    WATCHED_FOR_GOOD = 0x8000,
};

_Static_assert((int)RING_MAX_SAMPLES < (int)WATCHED_FOR_GOOD, "a count must not reach the mark");
_Static_assert(SMALLEST_CAPACITY << (CAPACITY_CLASSES - 1) >= RING_MAX_DEPTH, "any stack fits");

/* An address is within PROBES places of its hash. A search looks at them all, so a removal needs to
 * leave no mark. */
struct sample_index {
    _Atomic uintptr_t addresses[(1 << INDEX_BITS) + PROBES];
    _Atomic ring_ref slots[(1 << INDEX_BITS) + PROBES];
};

static _Atomic(struct sample_index *) index_by_address;
static _Atomic uint32_t live_count;

/* Stacks of retired slots: the top one, with a count of changes so that a stale exchange fails. */
static _Atomic uint64_t spare_slots[CAPACITY_CLASSES];

void samples_start_process(void)
{
    index_by_address = NULL;
    live_count = 0;
    for (size_t i = 0; i < CAPACITY_CLASSES; i++)
        spare_slots[i] = 0;
}

void watch_block(const void *block)
{
    *watch_count_of(block) |= WATCHED_FOR_GOOD;
}

unsigned samples_level(void)
{
    uint32_t live = live_count;
    uint32_t level =
        live < SAMPLES_AT_FIRST_LEVEL ? 1 : 2 + (live - SAMPLES_AT_FIRST_LEVEL) / SAMPLES_PER_LEVEL;
    return level < MAX_SAMPLE_LEVEL ? level : MAX_SAMPLE_LEVEL;
}

static struct ring_sample *slot_at(ring_ref slot)
{
    return ring_table_at(&process->ring, slot);
}

static unsigned capacity_class(uint32_t depth)
{
    unsigned class = 0;
    while ((uint32_t)SMALLEST_CAPACITY << class < depth)
        class ++;
    return class;
}

static uint64_t with_top(uint64_t stack, ring_ref slot)
{
    return ((stack >> 32) + 1) << 32 | slot;
}

static ring_ref take_slot(uint32_t depth)
{
    unsigned class = capacity_class(depth);
    uint64_t stack = spare_slots[class];
    while ((ring_ref)stack)
        if (atomic_compare_exchange_weak(&spare_slots[class], &stack,
                                         with_top(stack, slot_at((ring_ref)stack)->next_spare)))
            return (ring_ref)stack;

    size_t frames = (size_t)SMALLEST_CAPACITY << class;
    ring_ref slot = ring_table_add(
        &process->ring, sizeof(struct ring_sample) + frames * sizeof(uint32_t), RING_TABLE_UNIT);
    if (slot)
        ring_table_push(&process->ring.header->samples, slot, &slot_at(slot)->next);
    return slot;
}

static size_t first_place(const void *block)
{
    return (uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> (64 - INDEX_BITS);
}

static struct sample_index *ensure_index(void)
{
    struct sample_index *none = NULL;
    if (!index_by_address)
        atomic_compare_exchange_strong(&index_by_address, &none,
                                       private_memory(sizeof(struct sample_index)));
    return index_by_address;
}

/* Nobody looks for an address before the call that returns it has returned. */
static bool attach(ring_ref slot, const void *block)
{
    struct sample_index *index = ensure_index();
    for (size_t i = first_place(block), end = i + PROBES; index && i < end; i++) {
        uintptr_t empty = 0;
        if (atomic_compare_exchange_strong(&index->addresses[i], &empty, (uintptr_t)block)) {
            index->slots[i] = slot;
            ++*watch_count_of(block);
            return true;
        }
    }
    return false;
}

static void fill_slot(struct ring_sample *sample, const struct lane *lane,
                      const struct sampled_block *block)
{
    INVARIANT(block->level >= 1 && block->level <= MAX_SAMPLE_LEVEL &&
              block->stack.depth <= RING_MAX_DEPTH);
    /* A reader that copies any of what follows must then see that the version has moved on. */
    atomic_thread_fence(memory_order_release);
    sample->address = (uintptr_t)block->address;
    sample->size = block->size;
    sample->stamp = ring_lane_read_clock(&lane->writer);
    sample->time_ns = ring_clock_ns(CLOCK_MONOTONIC);
    sample->thread = lane->writer.row->thread;
    sample->tid = lane->writer.row->tid;
    sample->row = block->row;
    sample->call = (uint8_t)block->call;
    sample->level = (uint8_t)block->level;
    sample->depth = (uint16_t)block->stack.depth;
    for (uint32_t i = 0; i < block->stack.depth; i++)
        sample->frames[i] = block->stack.ids[i];
    sample->version++;
}

static bool miss_sample(void)
{
    process->ring.header->missed_samples++;
    return false;
}

bool sample_add(const struct lane *lane, const struct sampled_block *block)
{
    ring_ref slot = ++live_count <= RING_MAX_SAMPLES ? take_slot(block->stack.depth) : 0;
    if (!slot) {
        live_count--;
        return miss_sample();
    }
    fill_slot(slot_at(slot), lane, block);
    if (attach(slot, block->address))
        return true;
    sample_retire(slot);
    return miss_sample();
}

ring_ref sample_detach(const void *block)
{
    struct sample_index *index = index_by_address;
    for (size_t i = first_place(block), end = i + PROBES; index && i < end; i++) {
        if (atomic_load_explicit(&index->addresses[i], memory_order_relaxed) == (uintptr_t)block) {
            /* A faulty program may free a block on two threads at once; one retires it. */
            ring_ref slot = atomic_exchange(&index->slots[i], 0);
            if (!slot)
                return 0;
            index->addresses[i] = 0;
            --*watch_count_of(block);
            return slot;
        }
    }
    return 0;
}

void sample_retire(ring_ref slot)
{
    struct ring_sample *sample = slot_at(slot);
    _Atomic uint64_t *spares = &spare_slots[capacity_class(sample->depth)];
    sample->version++;
    uint64_t stack = *spares;
    do
        sample->next_spare = (ring_ref)stack;
    while (!atomic_compare_exchange_weak(spares, &stack, with_top(stack, slot)));
    live_count--;
}

bool sample_put_back(ring_ref slot, const void *block)
{
    return attach(slot, block) || miss_sample();
}

const struct ring_sample *sample_at(ring_ref slot)
{
    return slot_at(slot);
}
