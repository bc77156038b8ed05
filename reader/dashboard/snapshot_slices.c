/* What is charted over time: memory, calls and the program's own counters. */
#include "reader/dashboard/snapshot.h"

/* Without the zeros at its end. */
static void write_counts(struct json *json, const char *key, const uint64_t *counts, size_t length)
{
    while (length && !counts[length - 1])
        length--;
    json_open(json, key, '[');
    for (size_t i = 0; i < length; i++)
        json_unsigned(json, NULL, counts[i]);
    json_close(json, ']');
}

static void write_slice(struct snapshot *snapshot, const struct timeline_point *point,
                        unsigned slice)
{
    const struct history *history = snapshot->dashboard->history;
    const struct slice_blocks *blocks = &history->blocks[slice];
    struct json *json = &snapshot->json;
    json_open(json, NULL, '{');
    snapshot_time(snapshot, "start", point->start_ns);
    snapshot_time(snapshot, "end", point->end_ns);
    json_unsigned(json, "heap", point->last[MEMORY_HEAP]);
    json_unsigned(json, "highest", history->peaks[slice].bytes);
    snapshot_time(snapshot, "highestAt", MAX(history->peaks[slice].time_ns, point->start_ns));
    json_unsigned(json, "rss", point->highest[MEMORY_RSS]);
    json_unsigned(json, "allocations", point->allocations);
    json_unsigned(json, "frees", point->frees);
    json_unsigned(json, "allocated", point->bytes_allocated);
    write_counts(json, "sizes", blocks->sizes, SIZE_CLASS_COUNT);
    write_counts(json, "lifetimes", blocks->lifetimes, LIFETIME_DECADES);
    json_close(json, '}');
}

/* The timeline's points are finer than the slices and share their edges, so each slice is a run of
 * whole points. */
void snapshot_slices(struct snapshot *snapshot)
{
    const struct history *history = snapshot->dashboard->history;
    g_autoptr(GArray) points =
        timeline_points(snapshot->dashboard->analysis->timeline, TIMELINE_CAPACITY);
    const struct timeline_point *all = (const struct timeline_point *)points->data;
    json_open(&snapshot->json, "slices", '[');
    for (unsigned slice = 0, next = 0; slice < snapshot->slice_count && next < points->len;
         slice++) {
        struct timeline_point point = all[next++];
        while (next < points->len && slice_at(history->slicing, all[next].end_ns) == slice)
            timeline_point_append(&point, &all[next++]);
        write_slice(snapshot, &point, slice);
    }
    json_close(&snapshot->json, ']');
}

static void write_counter(struct snapshot *snapshot, const struct counter_series *counter)
{
    struct json *json = &snapshot->json;
    const struct trace *trace = snapshot->stats->trace;
    json_open(json, NULL, '{');
    snapshot_text(snapshot, "name", trace_name(trace, counter->name)->text);
    json_signed(json, "pid", trace_process(trace, counter->process)->pid);
    json_open(json, "updates", '[');
    for (unsigned slice = 0; slice < snapshot->slice_count; slice++) {
        const struct counter_slice *values = &counter->slices[slice];
        if (!values->updated)
            continue;
        json_open(json, NULL, '[');
        json_unsigned(json, NULL, slice);
        json_signed(json, NULL, values->minimum);
        json_signed(json, NULL, values->last);
        json_signed(json, NULL, values->maximum);
        json_close(json, ']');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void snapshot_counters(struct snapshot *snapshot)
{
    struct counter_history *history = snapshot->dashboard->counters;
    counter_history_catch_up(history);
    json_open(&snapshot->json, "counters", '[');
    for (unsigned i = 0; i < history->counters->len; i++)
        write_counter(snapshot, history->counters->pdata[i]);
    json_close(&snapshot->json, ']');
    json_bool(&snapshot->json, "hasMoreCounters", history->has_more);
}
