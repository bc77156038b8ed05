#include "ringbuf/write/tables.h"

#include <string.h>

#include "ringbuf/format/checksum.h"

enum { PREPARED_STEP = 64 << 10 };

static uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

static bool prepare_up_to(struct ring_writer *ring, uint64_t end)
{
    uint32_t prepared = atomic_load(&ring->tables_prepared);
    while (prepared < end) {
        uint64_t target = round_up(end, PREPARED_STEP);
        if (target > ring->tables.size)
            target = ring->tables.size;
        if (target < end || !ring_area_prepare(&ring->tables, prepared, target))
            return false;
        if (atomic_compare_exchange_strong(&ring->tables_prepared, &prepared, (uint32_t)target)) {
            ring->header->resident_bytes += (int64_t)(target - prepared);
            break;
        }
    }
    return true;
}

bool ring_table_prepare(struct ring_writer *ring, uint64_t bytes)
{
    uint64_t end = ring->header->tables_used + bytes;
    return prepare_up_to(ring, end < ring->tables.size ? end : ring->tables.size);
}

ring_ref ring_table_add(struct ring_writer *ring, size_t size, size_t alignment)
{
    INVARIANT(alignment >= RING_TABLE_UNIT && (alignment & (alignment - 1)) == 0);
    const struct ring_area *area = &ring->tables;
    uint32_t used = atomic_load(&ring->header->tables_used);
    uint64_t start;
    size = round_up(size, RING_TABLE_UNIT);
    do {
        start = round_up(used, alignment);
        /* Neighbouring segments are not neighbours in memory. */
        for (unsigned first;
             (first = ring_area_segment(area, start)) != ring_area_segment(area, start + size - 1);)
            start = ring_area_segment_start(area, first + 1);
        if (!prepare_up_to(ring, start + size))
            return 0;
    } while (
        !atomic_compare_exchange_weak(&ring->header->tables_used, &used, (uint32_t)(start + size)));
    return (ring_ref)(start / RING_TABLE_UNIT);
}

ring_ref ring_table_add_text(struct ring_writer *ring, const char *bytes, size_t length)
{
    if (length > RING_MAX_TEXT)
        length = RING_MAX_TEXT;
    ring_ref entry = ring_table_add(ring, sizeof(struct ring_text) + length, RING_TABLE_UNIT);
    if (entry) {
        struct ring_text *text = ring_table_at(ring, entry);
        text->length = (uint16_t)length;
        memcpy(text->bytes, bytes, length);
        text->checksum = ring_entry_checksum(text, sizeof *text + length);
    }
    return entry;
}

void ring_table_push(_Atomic ring_ref *list, ring_ref entry, ring_ref *next)
{
    ring_ref head = atomic_load_explicit(list, memory_order_relaxed);
    /* A reader that finds the entry must see its contents. */
    do
        *next = head;
    while (!atomic_compare_exchange_weak_explicit(list, &head, entry, memory_order_release,
                                                  memory_order_relaxed));
}
