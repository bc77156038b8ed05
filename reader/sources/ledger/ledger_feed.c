#include "reader/sources/ledger/ledger_feed.h"

#include "reader/base/containers.h"
#include "reader/base/order.h"
#include "reader/sources/ledger/ledger_choice.h"
#include "ringbuf/system/clock.h"

enum {
    SHORTEST_INTERVAL_NS = 10000000,
    LONGEST_WATCHED_INTERVAL_NS = 250000000,
    /* The interval is this part of the process's age, and at least so many times a look's cost. */
    LOOKS_PER_AGE = 32,
    TIME_SHARE = 10,
    /* A recording that is cut short still has the calls' sites of its first half. */
    FIRST_SITES_SECONDS = 30,
};

void ledger_feed_init(struct ledger_feed *feed, struct translator *translator,
                      struct ring_file *file, bool is_recorder)
{
    *feed = (struct ledger_feed){
        .translator = translator,
        .file = file,
        .process = trace_process(translator->trace, translator->events.process),
        .is_recorder = is_recorder,
    };
}

void ledger_feed_clear(struct ledger_feed *feed)
{
    g_clear_pointer(&feed->waiting, g_array_unref);
    g_clear_pointer(&feed->heap, g_array_unref);
    g_clear_pointer(&feed->calls, call_counts_free);
}

/* Reporting. */

static struct event pattern_of(const struct ledger_feed *feed, enum event_kind kind)
{
    return (struct event){.time_ns = feed->reached_ns,
                          .process = feed->process->id,
                          .thread = feed->thread,
                          .kind = kind};
}

static void reach(struct ledger_feed *feed, uint64_t writers_ns)
{
    if (writers_ns)
        feed->reached_ns = MAX(feed->reached_ns, ring_view_time(&feed->file->view, writers_ns));
}

static void report_status(struct ledger_feed *feed, struct ledger_status status)
{
    struct event event = pattern_of(feed, EVENT_LEDGER);
    event_set_ledger_status(&event, status);
    g_array_append_val(feed->waiting, event);
}

/* Takes over `heap`. */
static void report_heap(struct ledger_feed *feed, GArray *heap)
{
    struct event pattern = pattern_of(feed, EVENT_LEDGER_LEVEL);
    heap_lines_add_changes(feed->heap, heap, &pattern, feed->waiting);
    g_array_unref(feed->heap);
    feed->heap = heap;
}

static void report_rate(struct ledger_feed *feed, struct amount total)
{
    if (total.blocks <= feed->dated_calls.blocks || total.bytes < feed->dated_calls.bytes)
        return;
    struct event pattern = pattern_of(feed, EVENT_LEDGER_CALLS);
    struct heap_line line = {.flags = LEDGER_LACKS_SIZE, .amount = total};
    amount_subtract(&line.amount, feed->dated_calls);
    heap_line_add_event(&line, &pattern, feed->waiting);
    feed->dated_calls = total;
}

static void report_sites(struct ledger_feed *feed, const GArray *calls, bool are_dated)
{
    struct event pattern = pattern_of(feed, EVENT_LEDGER_CALLS);
    pattern.flags = are_dated ? 0 : LEDGER_UNDATED;
    for (guint i = 0; i < calls->len; i++)
        heap_line_add_event(&g_array_index(calls, struct heap_line, i), &pattern, feed->waiting);
}

static void report_peak(struct ledger_feed *feed, const struct ledger_choice *choice, GArray *peak)
{
    struct ledger_status status = choice->status;
    status.peak_ns = ring_view_time(&feed->file->view, choice->copy.peak_ns);
    reach(feed, choice->copy.peak_ns);
    report_status(feed, status);
    report_heap(feed, peak);
    report_status(feed, choice->status);
}

static const struct ring_history_point *point_at(const struct ledger_choice *choice, guint index)
{
    return &g_array_index(choice->copy.points, struct ring_history_point, index);
}

/* The history's points from `first` up to `end`, but for those that would rival the peak. */
static void report_points(struct ledger_feed *feed, const struct ledger_choice *choice, guint first,
                          guint end, uint64_t ceiling)
{
    for (guint i = first; i < end; i++) {
        const struct ring_history_point *point = point_at(choice, i);
        if (ring_view_time(&feed->file->view, point->time_ns) < feed->reached_ns)
            continue;
        reach(feed, point->time_ns);
        GArray *heap = ledger_lines_at_point(choice, point);
        if (heap_lines_sum(heap).bytes < ceiling)
            report_heap(feed, heap);
        else
            g_array_unref(heap);
        report_rate(feed, (struct amount){point->bytes_allocated, point->allocations});
    }
}

static uint64_t largest_unnamed(const struct ring_history_point *point)
{
    uint64_t smallest = point->stack_count == RING_HISTORY_STACKS ? UINT64_MAX : 0;
    for (uint32_t i = 0; i < point->stack_count; i++)
        smallest = MIN(smallest, point->stacks[i].bytes);
    return smallest;
}

/* Two looks know every stack. Between them, only points that are well above both are of use. */
static void report_spikes(struct ledger_feed *feed, const struct ledger_choice *choice)
{
    uint64_t threshold = ring_spike_threshold(
        MAX(heap_lines_sum(feed->heap).bytes, heap_lines_sum(choice->live).bytes));
    FOR_EACH (const struct ring_history_point, point, choice->copy.points) {
        if (ring_view_time(&feed->file->view, point->time_ns) < feed->reached_ns ||
            point->bytes <= threshold || point->bytes > choice->copy.peak_bytes)
            continue;
        g_autoptr(GArray) before = heap_lines_by_stack(feed->heap);
        g_autoptr(GArray) spike = ledger_lines_at_point(choice, point);
        heap_lines_fill_in(spike, before, largest_unnamed(point));
        reach(feed, point->time_ns);
        struct event pattern = pattern_of(feed, EVENT_LEDGER_LEVEL);
        pattern.flags = LEDGER_OF_SPIKE;
        heap_lines_add_changes(before, spike, &pattern, feed->waiting);
        heap_lines_add_changes(spike, before, &pattern, feed->waiting);
    }
}

/* What the ledger knows of the time since the last look: its peak, if that is new, and history. */
static void report_past(struct ledger_feed *feed, const struct ledger_choice *choice, bool is_first)
{
    const struct ledger_copy *copy = &choice->copy;
    uint64_t peak_ns = ring_view_time(&feed->file->view, copy->peak_ns);
    bool events_have_shown_it = feed->whole_until_ns > feed->process->start_ns &&
                                peak_ns + SHORTEST_INTERVAL_NS < feed->whole_until_ns;
    bool is_new = is_first ? !events_have_shown_it : copy->peak_bytes > feed->peak_bytes;
    feed->peak_bytes = copy->peak_bytes;
    if (!is_first && is_new)
        report_peak(feed, choice, ledger_lines_at_peak(choice));
    else if (!is_first)
        report_spikes(feed, choice);
    if (!is_first || !copy->peak_bytes)
        return;
    g_autoptr(GArray) peak = ledger_lines_at_peak(choice);
    uint64_t ceiling = heap_lines_sum(peak).bytes;
    guint before_peak = 0;
    while (before_peak < copy->points->len &&
           point_at(choice, before_peak)->time_ns < copy->peak_ns)
        before_peak++;
    report_points(feed, choice, 0, before_peak, ceiling);
    if (is_new)
        report_peak(feed, choice, g_steal_pointer(&peak));
    /* A later moment may equal the peak, as a periodic job's does. */
    report_points(feed, choice, before_peak, copy->points->len, ceiling + 1);
}

static struct amount calls_in_all(const struct ledger_feed *feed, const struct ledger_copy *copy)
{
    struct amount total = {0};
    FOR_EACH (const struct ledger_sum, sum, copy->sums)
        amount_add(&total, samples_stand_for(sum->allocated, feed->process->sample_bytes,
                                             ring_row_key_unpack(sum->key).sample_level));
    return total;
}

/* The calls that a ledger has counted so far are no part of the trace, or were reported. */
static void pass_over_calls(struct ledger_feed *feed, const struct ledger_choice *choice)
{
    g_array_unref(ledger_new_calls(choice, feed->calls));
    feed->dated_calls = calls_in_all(feed, &choice->copy);
}

static void follow_other_ledger(struct ledger_feed *feed, const struct ledger_choice *choice)
{
    call_counts_free(feed->calls);
    feed->calls = call_counts_new();
    feed->dated_calls = (struct amount){0};
    feed->peak_bytes = 0;
    if (choice->status.limits & LEDGER_OF_SAMPLES)
        pass_over_calls(feed, choice);
}

static void report_calls(struct ledger_feed *feed, const struct ledger_choice *choice,
                         bool is_first, bool is_last)
{
    struct amount total = calls_in_all(feed, &choice->copy);
    bool are_dated = !is_first && !feed->saves_space;
    if (are_dated)
        feed->dated_calls = total;
    else
        report_rate(feed, total);
    if (feed->saves_space && !is_last && feed->reached_ns < feed->next_sites_ns)
        return;
    g_autoptr(GArray) calls = ledger_new_calls(choice, feed->calls);
    report_sites(feed, calls, are_dated);
    feed->next_sites_ns = 2 * feed->reached_ns - feed->process->start_ns;
}

static int compare_times(const void *left, const void *right)
{
    return larger_first(((const struct event *)right)->time_ns,
                        ((const struct event *)left)->time_ns);
}

/* Each gives what a stack still held at the next, since blocks that come and go are no trend. They
 * go among the events that wait, and end with nothing, so that those of processes add up. */
static void report_censuses(struct ledger_feed *feed, const struct ledger_choice *choice,
                            uint64_t from_ns)
{
    const GPtrArray *censuses = choice->copy.censuses;
    if (!censuses->len)
        return;
    struct event pattern = pattern_of(feed, EVENT_LEDGER_CENSUS);
    g_autoptr(GArray) before = heap_lines_new();
    for (guint i = 0; i < censuses->len; i++) {
        const struct ring_census *census = i + 1 < censuses->len ? censuses->pdata[i] : NULL;
        uint64_t time_ns = census ? ring_view_time(&feed->file->view, census->time_ns) : UINT64_MAX;
        GArray *lines = census ? ledger_lines_at_census(choice, census) : heap_lines_new();
        if (census) {
            g_autoptr(GArray) next = ledger_lines_at_census(choice, censuses->pdata[i + 1]);
            heap_lines_lower_to(lines, next);
        }
        pattern.time_ns = CLAMP(time_ns, from_ns, feed->reached_ns);
        heap_lines_add_changes(before, lines, &pattern, feed->waiting);
        g_array_unref(before);
        before = lines;
    }
    g_array_sort(feed->waiting, compare_times); /* which is stable */
}

/* Looking. */

static void schedule_look(struct ledger_feed *feed, uint64_t began_ns)
{
    uint64_t now_ns = ring_clock_ns(CLOCK_MONOTONIC);
    uint64_t interval_ns = (now_ns - MIN(now_ns, feed->process->start_ns)) / LOOKS_PER_AGE;
    if (!feed->saves_space)
        interval_ns = MIN(interval_ns, LONGEST_WATCHED_INTERVAL_NS);
    feed->next_look_ns =
        now_ns + MAX(MAX(interval_ns, SHORTEST_INTERVAL_NS), TIME_SHARE * (now_ns - began_ns));
}

static void look(struct ledger_feed *feed, bool is_first, bool is_last)
{
    uint64_t began_ns = ring_clock_ns(CLOCK_MONOTONIC);
    uint64_t from_ns = feed->reached_ns;
    struct ledger_choice choice;
    ledger_choose(&choice, &feed->translator->code, feed->joined_ns,
                  feed->file->live ? ring_file_copy_mark(feed->file) : NULL, is_first);
    feed->translator->damaged |= choice.damaged;
    if (is_first)
        report_status(feed, choice.status);
    if (is_first &&
        (choice.status.limits & LEDGER_PREDATES_JOIN || (feed->joined_ns && choice.copy.closed_ns)))
        pass_over_calls(feed, &choice);
    if (!is_first && feed->ledger && choice.place != feed->ledger)
        follow_other_ledger(feed, &choice);
    feed->ledger = choice.place;

    report_past(feed, &choice, is_first);
    reach(feed, choice.copy.active_ns);
    if (!(choice.status.limits & LEDGER_OF_SAMPLES))
        reach(feed, choice.copy.closed_ns);
    report_heap(feed, g_array_ref(choice.live));
    report_calls(feed, &choice, is_first, is_last);
    report_status(feed, choice.status);
    report_censuses(feed, &choice, from_ns);
    ledger_choice_clear(&choice);
    schedule_look(feed, began_ns);
}

static void lead_from(struct ledger_feed *feed, uint64_t time_ns)
{
    feed->state = FEED_LEADS;
    feed->thread = trace_add_thread(feed->translator->trace, feed->process->id, 0)->id;
    feed->waiting = g_array_new(false, false, sizeof(struct event));
    feed->heap = heap_lines_new();
    feed->reached_ns = time_ns;
    feed->next_sites_ns = time_ns + FIRST_SITES_SECONDS * UINT64_C(1000000000);
    if (!feed->calls)
        feed->calls = call_counts_new();
}

static bool has_ledger(const struct ring_header *header)
{
    return header->ledger || header->modes_used & 1U << MODE_HEAP ||
           (header->ledger_of_samples && header->modes_used & 1U << MODE_SAMPLED);
}

/* The blocks are asked too, since the header's count of them has no checksum. */
static bool has_overwritten_blocks(const struct ring_view *view)
{
    uint32_t count = ring_has_wrapped(view->header) ? ring_extent_blocks(view->header->extent) : 0;
    if (count && count < ring_most_blocks(view->header))
        return true;
    for (uint32_t i = 0; i < count; i++) {
        const struct ring_block *block = ring_view_block(view, i);
        if (!block || ring_control_sequence(block->control) > count)
            return true;
    }
    return false;
}

static bool lacks_calls(const struct ledger_feed *feed)
{
    const struct ring_header *header = feed->file->view.header;
    if (feed->joined_ns)
        return feed->process->start_mode == MODE_HEAP;
    return has_ledger(header) &&
           (feed->process->start_mode == MODE_HEAP || header->laneless_events ||
            (!feed->is_recorder && has_overwritten_blocks(&feed->file->view)));
}

void ledger_feed_begin_round(struct ledger_feed *feed, bool is_last)
{
    is_last |= !feed->file->live;
    if (feed->state == FEED_LEADS) {
        if (is_last || ring_clock_ns(CLOCK_MONOTONIC) >= feed->next_look_ns)
            look(feed, false, is_last);
    } else if (feed->state == FEED_UNDECIDED && lacks_calls(feed)) {
        lead_from(feed, feed->whole_until_ns = feed->process->start_ns);
        look(feed, true, is_last);
    } else if (feed->state == FEED_UNDECIDED) {
        bool may_lack_calls = feed->file->live || feed->is_recorder ||
                              feed->file->view.header->modes_used & 1U << MODE_HEAP;
        feed->state = may_lack_calls && !feed->joined_ns ? FEED_STANDS_BY : FEED_UNUSED;
    }
}

/* Merging. */

static bool ends_single_calls(const struct event *event)
{
    return event->kind == EVENT_LOST ||
           (event->kind == EVENT_MODE && event->mode.mode == MODE_HEAP);
}

/* The ledger must lead by `latest_ns`, and the heap must not seem empty until its first moment. */
static void start_with_first_heap(GArray *waiting, uint64_t latest_ns)
{
    struct event *events = (struct event *)waiting->data;
    guint first = 0;
    while (first + 1 < waiting->len && events[first].kind != EVENT_LEDGER_LEVEL)
        first++;
    uint64_t first_ns = events[first].time_ns;
    for (guint i = 0; i < waiting->len && events[i].time_ns <= first_ns; i++)
        events[i].time_ns = MIN(first_ns, latest_ns);
}

/* Returns how many of the events come before the ledger's first. */
static size_t stand_by(struct ledger_feed *feed, const struct event *events, size_t count)
{
    size_t whole = 0;
    for (; whole < count && G_LIKELY(!ends_single_calls(&events[whole])); whole++) {
        if (events[whole].kind == EVENT_ALLOC || events[whole].kind == EVENT_REALLOC)
            amount_add(&feed->dated_calls, (struct amount){events[whole].block.size, 1});
    }
    if (!feed->calls && feed->dated_calls.blocks)
        feed->calls = call_counts_new();
    if (feed->calls)
        call_counts_take_events(feed->calls, events, whole);
    if (whole)
        feed->reached_ns = events[whole - 1].time_ns;
    if (whole == count)
        return count;
    if (!has_ledger(feed->file->view.header)) {
        feed->state = FEED_UNUSED;
        return count;
    }
    if (events[whole].kind == EVENT_MODE)
        feed->whole_until_ns = feed->reached_ns;
    lead_from(feed, MAX(feed->reached_ns, feed->process->start_ns));
    look(feed, true, true);
    start_with_first_heap(feed->waiting, events[whole].time_ns);
    return whole;
}

static void add_waiting(struct ledger_feed *feed, uint64_t until_ns)
{
    struct event_buffer *buffer = &feed->translator->events;
    for (; feed->next < feed->waiting->len; feed->next++) {
        const struct event *event = &g_array_index(feed->waiting, struct event, feed->next);
        if (event->time_ns > until_ns)
            return;
        *event_buffer_add(buffer, event->kind, event->thread) = *event;
    }
    g_array_set_size(feed->waiting, 0);
    feed->next = 0;
}

void ledger_feed_merge(struct ledger_feed *feed, bool ends_round)
{
    struct event_buffer *buffer = &feed->translator->events;
    size_t first = 0;
    if (feed->state == FEED_STANDS_BY)
        first = stand_by(feed, buffer->events, buffer->count);
    if (feed->state == FEED_STANDS_BY && ends_round)
        feed->whole_until_ns = feed->reached_ns;
    if (feed->state != FEED_LEADS || !feed->waiting->len)
        return;

    size_t count = buffer->count - first;
    uint64_t next_ns = g_array_index(feed->waiting, struct event, feed->next).time_ns;
    if (count && buffer->events[buffer->count - 1].time_ns >= next_ns) {
        g_autofree struct event *others = g_memdup2(buffer->events + first, count * sizeof *others);
        buffer->count = first;
        for (size_t i = 0; i < count; i++) {
            add_waiting(feed, others[i].time_ns);
            *event_buffer_add(buffer, others[i].kind, others[i].thread) = others[i];
        }
    }
    if (ends_round) {
        add_waiting(feed, UINT64_MAX);
        timebase_reach(&buffer->timebase, feed->reached_ns);
    }
}
