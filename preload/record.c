#include "preload/record.h"

void announce_mode(uint32_t mode)
{
    if (atomic_exchange(&process->announced_mode, mode) == mode)
        return;
    process->ring.header->mode_changes++;
    ring_lane_write(&lane_in_use()->writer,
                    &(struct ring_general_record){.kind = RING_MODE, .words = {mode}});
}

void count_laneless_event(void)
{
    if (process->state == PROCESS_TRACED)
        process->ring.header->laneless_events++;
    else if (process->state == PROCESS_STARTING)
        process->calls_while_starting++;
}

void count_laneless_heap_call(enum ring_record_kind kind, uint64_t size)
{
    if (process->state != PROCESS_TRACED) {
        count_laneless_event();
        return;
    }
    struct ring_header *header = process->ring.header;
    if (header->mode == MODE_PAUSED)
        return;
    if (header->mode != MODE_COUNTERS)
        count_laneless_event();
    if (kind != RING_ALLOC)
        header->laneless_totals.frees++;
    if (kind != RING_FREE) {
        header->laneless_totals.size_classes[size_class_of(size)]++;
        header->laneless_totals.bytes_allocated += size;
    }
}
