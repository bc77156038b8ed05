/* What is charted over time: memory, calls and the program's own counters. */
#include "reader/base/containers.h"
#include "reader/dashboard/snapshot.h"

static void write_slice(struct snapshot *snapshot, unsigned slice)
{
    static const struct slice_blocks none;
    const struct history *history = snapshot->history;
    const struct slice_totals *totals = &history->totals[slice];
    const struct slice_blocks *blocks = totals->blocks ? totals->blocks : &none;
    struct json *json = &snapshot->json;
    uint64_t start_ns = slice_start_ns(history->slicing, slice);
    uint64_t end_ns = slice_start_ns(history->slicing, slice + 1);
    json_open(json, NULL, '{');
    snapshot_time(snapshot, "start", start_ns);
    snapshot_time(snapshot, "end", CLAMP(snapshot->stats->times.to_ns, start_ns, end_ns));
    json_unsigned(json, "heap", totals->heap_bytes);
    json_unsigned(json, "highest", history->peaks[slice].bytes);
    snapshot_time(snapshot, "highestAt", MAX(history->peaks[slice].time_ns, start_ns));
    json_unsigned(json, "rss", totals->highest_rss);
    json_unsigned(json, "allocations", totals->allocated.blocks);
    json_unsigned(json, "frees", totals->frees);
    json_unsigned(json, "allocated", totals->allocated.bytes);
    snapshot_counts(snapshot, "sizes", blocks->sizes, SIZE_CLASS_COUNT);
    snapshot_counts(snapshot, "lifetimes", blocks->lifetimes, LIFETIME_DECADES);
    json_close(json, '}');
}

void snapshot_slices(struct snapshot *snapshot)
{
    json_open(&snapshot->json, "slices", '[');
    for (unsigned slice = 0; slice < snapshot->slice_count; slice++)
        write_slice(snapshot, slice);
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
    FOR_EACH_POINTER (const struct counter_series, counter, history->counters)
        if (snapshot_has_process(snapshot, counter->process) &&
            stream_coverage(history->stream, counter->process).selected)
            write_counter(snapshot, counter);
    json_close(&snapshot->json, ']');
    json_bool(&snapshot->json, "hasMoreCounters", history->has_more);
}
