#include "reader/sources/ring/join.h"

#include "reader/base/containers.h"
#include "ringbuf/format/mode.h"
#include "ringbuf/system/clock.h"

enum { BLOCKS_AT_ONCE = 256 };

bool join_skip_blocks(struct ring_reader *reader, uint64_t end_ticket)
{
    struct lanes *lanes = &reader->merger.lanes;
    bool caught_up = lanes_fetch(lanes, BLOCKS_AT_ONCE, false) == UINT64_MAX;
    /* A lane may still add to its last block, which can only be decoded from its start. */
    FOR_EACH_POINTER (struct lane_reader, lane, lanes->all)
        while (lane->first != lane->last)
            lane->has_head = lane_find_head_in_next_block(lane);
    return !caught_up && lanes->cursor.next_ticket < end_ticket;
}

/* Threads keep the names that they were given in the past. */
static void discard_events(struct ring_reader *reader)
{
    struct trace *trace = reader->translator.trace;
    struct event_buffer *buffer = ring_reader_events(reader);
    for (size_t i = buffer->taken; i < buffer->count; i++) {
        const struct event *event = &buffer->events[i];
        if (event->kind == EVENT_THREAD_NAME)
            trace_name_thread(trace, trace_thread(trace, event->thread), event->name.text);
    }
    event_buffer_discard(buffer);
}

static void discard_round(struct ring_reader *reader)
{
    ring_reader_begin_round(reader);
    while (ring_reader_fill(reader))
        discard_events(reader);
    /* A lane whose one remaining block began after the horizon has yet to miss the skipped ones. */
    merger_report_all_losses(&reader->merger);
    discard_events(reader);
    reader->translator.threads.has_new_loss = false;
    reader->translator.user_events.sums = NULL; /* what was said of them is gone too */
}

/* What the past says of lost events and missing children is no concern of the trace. */
static void discard_past(struct ring_reader *reader)
{
    struct expected_children *children = reader->translator.children;
    guint notes = reader->translator.trace->notes->len;
    reader->translator.children = expected_children_new(reader->translator.trace);
    discard_round(reader);
    expected_children_free(reader->translator.children);
    reader->translator.children = children;
    if (!reader->process->damaged)
        g_ptr_array_set_size(reader->translator.trace->notes, (int)notes);
}

void join_now(struct ring_reader *reader)
{
    struct process *process = reader->process;
    uint64_t start_ns = ring_clock_ns(CLOCK_MONOTONIC);
    reader->ledger.state = FEED_UNUSED;
    discard_past(reader);
    reader->ledger.state = FEED_UNDECIDED;

    reader->baseline = process->totals;
    process->totals = (struct process_totals){0};
    process->joined = true;
    process->start_mode = ring_mode_in(reader->translator.mode_word);
    process->start_ns = timebase_reach(&ring_reader_events(reader)->timebase, start_ns);
    reader->ledger.joined_ns = process->start_ns;
    event_buffer_add(ring_reader_events(reader), EVENT_PROCESS_START,
                     reader->translator.threads.main_thread);
    if (reader->finished) {
        process->end_ns = process->start_ns;
        ring_reader_add_end(reader);
    }
}
