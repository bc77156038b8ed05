/* The times of allocator calls, spans and collector pauses: of the whole run, and by slice. */
#include "reader/base/containers.h"
#include "reader/dashboard/snapshot.h"
#include "reader/views/distributions.h"
#include "reader/views/latency.h"
#include "reader/views/site_json.h"

enum { MOST_COUNTS = 100000, FRAMES_OF_SLOW_CALL = 3 };

struct row {
    const char *name; /* raw */
    const struct distribution *whole;
    uint64_t cut;
    const struct duration_history *history;
};

struct latency_writer {
    struct snapshot *snapshot;
    unsigned rows_left, counts_left;
};

static void write_slices(struct json *json, const struct duration_history *history)
{
    g_autoptr(GArray) list = duration_history_list(history);
    const struct duration_count *counts = (const struct duration_count *)list->data;
    json_unsigned(json, "bits", history->bits);
    json_open(json, "slices", '[');
    for (unsigned index = 0, next = 0; index < MOST_SLICES; index++) {
        struct duration_slice slice = history->slices[index];
        if (!slice.count && !slice.cut)
            continue;
        const uint64_t head[] = {index, slice.cut, slice.total, slice.min, slice.max};
        json_open(json, NULL, '[');
        for (size_t i = 0; i < G_N_ELEMENTS(head); i++)
            json_unsigned(json, NULL, head[i]);
        for (uint64_t last_ns = 0; next < list->len && counts[next].slice == index; next++) {
            json_unsigned(json, NULL, counts[next].duration_ns - last_ns);
            json_unsigned(json, NULL, counts[next].count);
            last_ns = counts[next].duration_ns;
        }
        json_close(json, ']');
    }
    json_close(json, ']');
}

/* Each row is rounded to its share of the room. One that then does not fit goes without slices. */
static void write_history(struct latency_writer *writer, const struct duration_history *history)
{
    struct duration_history *fitted =
        duration_history_copy(history, writer->counts_left / writer->rows_left);
    unsigned size = g_hash_table_size(fitted->counts);
    if (size <= writer->counts_left) {
        writer->counts_left -= size;
        write_slices(&writer->snapshot->json, fitted);
    }
    duration_history_free(fitted);
}

static void write_row(struct latency_writer *writer, const char *key, struct row row)
{
    struct json *json = &writer->snapshot->json;
    json_open(json, key, '{');
    snapshot_text(writer->snapshot, "name", row.name);
    json_distribution(json, row.whole);
    json_unsigned(json, "cut", row.cut);
    if (writer->counts_left)
        write_history(writer, row.history);
    writer->rows_left--;
    json_close(json, '}');
}

static void write_rows(struct snapshot *snapshot, const struct latency *latency)
{
    struct json *json = &snapshot->json;
    const struct latency_history *history = snapshot->dashboard->latency_history;
    const struct collector_figures *collector = &latency->collector;
    struct latency_writer writer = {snapshot, latency->calls->len + latency->spans->len + 1,
                                    MOST_COUNTS};
    if (collector->domains->len) {
        struct duration_history *pauses = latency_history_pauses(history);
        write_row(
            &writer, "pauses",
            (struct row){"(collector pauses)", &collector->pauses, collector->cut_pauses, pauses});
        duration_history_free(pauses);
    }
    json_open(json, "calls", '[');
    FOR_EACH (const struct call_time, time, latency->calls)
        write_row(&writer, NULL,
                  (struct row){trace_call_name(time->call), &time->distribution, 0,
                               history->calls[time->call]});
    json_close(json, ']');
    json_open(json, "spans", '[');
    FOR_EACH (const struct span_time, time, latency->spans)
        write_row(&writer, NULL,
                  (struct row){time->name->text, &time->whole, time->cut,
                               history->spans->pdata[time->name->id]});
    json_close(json, ']');
}

static void write_slow_call(struct snapshot *snapshot, unsigned slice, const struct slow_call *call)
{
    struct json *json = &snapshot->json;
    json_open(json, NULL, '{');
    json_unsigned(json, "slice", slice);
    snapshot_time(snapshot, "time", call->event.time_ns);
    json_unsigned(json, "duration", call->event.duration_ns);
    json_string(json, "call", trace_call_name(call->event.call));
    json_unsigned_or_null(json, "size", call->knows_size, call->size);
    json_signed(json, "tid", trace_thread(snapshot->stats->trace, call->event.thread)->tid);
    snapshot_frames(snapshot, call->event.stack, FRAMES_OF_SLOW_CALL);
    json_close(json, '}');
}

static void write_slowest(struct snapshot *snapshot)
{
    struct latency_history *history = snapshot->dashboard->latency_history;
    latency_history_catch_up(history);
    json_open(&snapshot->json, "slowest", '[');
    for (unsigned slice = 0; slice < MOST_SLICES; slice++) {
        const GArray *calls = history->slowest[slice];
        FOR_EACH (const struct slow_call, call, calls)
            write_slow_call(snapshot, slice, call);
    }
    json_close(&snapshot->json, ']');
}

void snapshot_latency(struct snapshot *snapshot)
{
    struct json *json = &snapshot->json;
    const struct dashboard *dashboard = snapshot->dashboard;
    struct latency *latency = latency_new(dashboard->analysis->tally, dashboard->call_times,
                                          dashboard->span_times, dashboard->collector_times);
    json_open(json, "latency", '{');
    write_rows(snapshot, latency);
    write_slowest(snapshot);
    json_notes(json, describe_latency_limits(latency));
    json_close(json, '}');
    latency_free(latency);
}
