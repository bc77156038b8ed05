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

void count_laneless_heap_call(enum ring_record_kind kind, uint64_t size)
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
    if (kind != RING_ALLOC)
        header->laneless_totals.frees++;
    if (kind != RING_FREE) {
        header->laneless_totals.size_classes[size_class_of(size)]++;
        header->laneless_totals.bytes_allocated += size;
    }
}
