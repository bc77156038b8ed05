/* Joining a process that has long been running, as if it started now. */
#include "reader/sources/ring/image.h"
#include "ringbuf/format/mode.h"
#include "ringbuf/system/clock.h"

enum { BLOCKS_AT_ONCE = 256 };

bool image_skip_blocks(struct image *image, uint64_t end_ticket)
{
    struct lanes *lanes = &image->lanes;
    bool caught_up = lanes_fetch(lanes, BLOCKS_AT_ONCE, false) == UINT64_MAX;
    /* A lane may still add to its last block, which can only be decoded from its start. */
    for (guint i = 0; i < lanes->all->len; i++) {
        struct lane *lane = g_ptr_array_index(lanes->all, i);
        while (lane->first != lane->last)
            lane->has_head = lane_find_head_in_next_block(lane);
    }
    return !caught_up && lanes->cursor.next_ticket < end_ticket;
}

static void discard_round(struct image *image)
{
    image_begin_round(image);
    while (image_fill(image)) {
        const struct event *event = &image->events[image->taken++];
        if (event->kind == EVENT_THREAD_NAME)
            trace_thread(image->trace, event->thread)->name =
                trace_string(image->trace, (uint32_t)event->name.string);
    }
}

/* What the past says of lost events and missing children is no concern of the trace. */
static void discard_past(struct image *image)
{
    struct expected_children *offspring = image->offspring;
    guint notes = image->trace->notes->len;
    image->offspring = expected_children_new(image->trace);
    discard_round(image);
    expected_children_free(image->offspring);
    image->offspring = offspring;
    if (!image->process->damaged)
        g_ptr_array_set_size(image->trace->notes, (int)notes);
}

void image_join(struct image *image)
{
    struct process *process = image->process;
    uint64_t start_ns = ring_clock_ns(CLOCK_MONOTONIC);
    discard_past(image);

    image->baseline = process->totals;
    process->totals = (struct process_totals){0};
    process->joined = true;
    process->start_mode = ring_mode_in(image->mode_word);
    process->start_ns = timebase_reach(&image->timebase, start_ns);
    image_add_event(image, EVENT_PROCESS_START, image->main_thread);
    if (image->finished) {
        process->end_ns = process->start_ns;
        image_add_event(image, process->end == END_EXEC ? EVENT_EXEC : EVENT_PROCESS_EXIT,
                        image->main_thread);
    }
}

void image_subtract_baseline(const struct image *image, struct process_totals *totals)
{
    const struct process_totals *baseline = &image->baseline;
    totals->allocations -= baseline->allocations;
    totals->frees -= baseline->frees;
    totals->bytes_allocated -= baseline->bytes_allocated;
    for (size_t i = 0; i < SIZE_CLASS_COUNT; i++)
        totals->size_classes[i] -= baseline->size_classes[i];
    totals->threads -= baseline->threads;
    totals->missed_samples -= baseline->missed_samples;
    totals->recorder_waits -= baseline->recorder_waits;
    totals->recorder_wait_ns -= baseline->recorder_wait_ns;
}
