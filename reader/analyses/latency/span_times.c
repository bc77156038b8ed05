#include "reader/analyses/latency/span_times.h"

#include "reader/base/containers.h"

struct name_record {
    struct histogram whole;
    struct span_time counts; /* without its distribution */
};

struct span_times {
    const struct trace *trace;
    GPtrArray *by_name; /* struct name_record, or NULL */
};

static struct name_record *record_of(struct span_times *times, uint32_t name)
{
    void **slot = table_slot(times->by_name, name);
    if (!*slot) {
        struct name_record *record = *slot = g_new0(struct name_record, 1);
        record->counts.name = trace_name(times->trace, name);
    }
    return *slot;
}

static void take_span(void *state, struct span *span)
{
    if (!span->shown)
        return;
    struct name_record *record = record_of(state, span->name);
    if (span->cut != SPAN_WHOLE) {
        record->counts.cut++;
        record->counts.cut_by[span->cut]++;
        return;
    }
    uint64_t duration_ns = span->end_ns - span->begin_ns;
    if (duration_ns >= record->whole.max)
        record->counts.slowest_begin_ns = span->begin_ns;
    histogram_add(&record->whole, duration_ns);
}

static void free_record(void *data)
{
    struct name_record *record = data;
    if (record)
        histogram_clear(&record->whole);
    g_free(record);
}

struct span_times *span_times_new(struct stream *stream)
{
    struct owner *owner = stream_owner(stream);
    struct span_times *times = owned_new(owner, struct span_times);
    times->trace = stream_trace(stream);
    times->by_name = owned_pointers(owner, free_record);
    stream_follow_spans(stream, &(struct span_observer){.end = take_span, .state = times});
    return times;
}

GArray *span_times_list(const struct span_times *times)
{
    GArray *list = g_array_new(false, false, sizeof(struct span_time));
    FOR_EACH_POINTER (const struct name_record, record, times->by_name) {
        if (!record)
            continue;
        struct span_time time = record->counts;
        time.whole = histogram_distribution(&record->whole);
        g_array_append_val(list, time);
    }
    array_sort_descending(list, offsetof(struct span_time, whole.total));
    return list;
}
