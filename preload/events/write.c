#include "preload/events/write.h"

_Atomic(libtrace_clock *) program_clock;

static bool fill_in_names(struct ring_general_record *record, const struct own_event *event)
{
    uint64_t *words = record->words;
    if (event->name && !(words[OWN_WORD_NAME] = name_in_ring(event->name)))
        return false;
    return !event->values || (words[OWN_WORD_TYPE] = name_in_ring(event->values->type));
}

static void write_record(struct lane *lane, struct ring_general_record *record,
                         const struct own_event *event)
{
    size_t size = event->values ? event->values->size : event->size;
    uint8_t *at =
        fill_in_names(record, event) ? ring_lane_begin(&lane->writer, record, size) : NULL;
    if (!at) {
        ring_lane_count_loss(&lane->writer);
        return;
    }
    if (event->values)
        values_put(at, event->values);
    else if (size)
        memcpy(at, event->bytes, size);
    ring_lane_publish(&lane->writer, at + size);
    ring_lane_count_event(&lane->writer);
}

void own_event_write(const struct own_event *event)
{
    if (choose_way() == WRITE_NOTHING)
        return;
    struct ring_general_record record = {
        .kind = RING_OWN,
        .words =
            {
                [OWN_WORD_KIND] = event->kind,
                [OWN_WORD_FIRST] = event->first,
                [OWN_WORD_SECOND] = event->second,
                [OWN_WORD_TYPE] = event->turn,
            },
    };
    /* Outside the lane, since the program's clock may allocate. */
    libtrace_clock *read_clock = program_clock;
    if (read_clock) {
        record.words[OWN_WORD_KIND] |= OWN_HAS_CLOCK;
        record.words[OWN_WORD_CLOCK] = read_clock();
    }

    struct lane *lane = lane_enter();
    if (!lane) {
        count_laneless_event();
        return;
    }
    enum trace_mode mode = current_mode(lane);
    if (mode != MODE_PAUSED) {
        if (event->origin)
            record.stack = stack_for_mode(lane, event->origin, mode);
        write_record(lane, &record, event);
    }
    lane_leave(lane);
}
