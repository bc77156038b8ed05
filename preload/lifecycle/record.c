#include "preload/lifecycle/record.h"

#include "preload/sampling/fast_path.h"
#include "preload/state/settings.h"

/* A word is followed only if it still holds once its record is stamped. So the records that count
 * are in the order of the changes, and a reader can ignore one that is late. */
enum trace_mode announce_mode(struct lane *lane)
{
    uint32_t word;
    while ((word = process->ring.header->mode_word) != lane->writer.mode_word) {
        lane->writer.mode_word = word;
        ring_lane_write(&lane->writer,
                        &(struct ring_general_record){.kind = RING_MODE, .words = {word}});
    }
    settings.mode = ring_mode_in(word);
    ledger_follow_mode(lane, word);
    if (lane == this_thread.lane)
        fast_path_follow_mode(lane, word);
    return ring_mode_in(word);
}

void count_laneless_event(void)
{
    if (process->state == PROCESS_TRACED)
        process->ring.header->laneless_events++;
    else if (process_is_starting())
        process->calls_while_starting++;
}

void count_laneless_heap_call(const struct ring_heap_record *record, struct entry released)
{
    if (process->state != PROCESS_TRACED) {
        count_laneless_event();
        return;
    }
    struct ring_header *header = process->ring.header;
    enum trace_mode mode = ring_mode(header);
    if (mode == MODE_PAUSED)
        return;
    if (mode_has_every_call(mode))
        count_laneless_event();
    if (record->kind != RING_ALLOC) {
        header->laneless_totals.frees++;
        ledger_free_without_lane(released);
    }
    if (record->kind != RING_FREE) {
        header->laneless_totals.size_classes[size_class_of(record->size)]++;
        header->laneless_totals.bytes_allocated += record->size;
        ledger_allocate_without_lane((const void *)record->address, record->size, record->call);
    }
}

void record_seen_call(struct lane *lane, enum trace_mode mode,
                      const struct ring_heap_record *record, struct entry released)
{
    begin_counting(lane, record->size);
    if (record->kind != RING_ALLOC)
        ledger_free(&lane->account, released);
    if (record->kind != RING_FREE)
        ledger_allocate(&lane->account, (const void *)record->address, record->size,
                        record->stack.stored, record->call);
    if (mode == MODE_HEAP)
        ring_count_heap_call(&lane->writer.row->totals, record->kind, record->size);
    else
        ring_lane_write_heap(&lane->writer, record);
    end_counting(lane);
}
