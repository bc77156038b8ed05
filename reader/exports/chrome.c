/* Chrome's trace events, as JSON. Times count from the start, since readers keep them as doubles.
 */
#include "reader/base/json.h"
#include "reader/exports/tracks/drawing.h"
#include "reader/views/user_events.h"

struct chrome {
    const struct stream *stream;
    struct json json;
    bool has_events;
};

static void open_event(struct chrome *chrome, const struct track *track, const char *phase,
                       const char *name)
{
    struct json *json = &chrome->json;
    output_text(json->out, chrome->has_events ? ",\n" : "\n");
    chrome->has_events = true;
    json->after_value = false;
    json_open(json, NULL, '{');
    json_string(json, "ph", phase);
    json_string(json, "name", name);
    json_signed(json, "pid", track->pid);
    json_signed(json, "tid", track->tid);
}

static void write_time(struct chrome *chrome, uint64_t time_ns)
{
    uint64_t since_ns = time_ns - MIN(stream_times(chrome->stream).start_ns, time_ns);
    json_unsigned(&chrome->json, "ts", since_ns / 1000);
    output_char(chrome->json.out, '.');
    output_zero_padded(chrome->json.out, since_ns % 1000, 3);
}

static void write_details(struct json *json, const struct mark *mark)
{
    json_open(json, "args", '{');
    for (size_t i = 0; i < mark->detail_count; i++)
        json_field(json, &mark->details[i]);
    json_close(json, '}');
}

static void write_flow(struct chrome *chrome, const struct track *track, const char *phase,
                       uint64_t time_ns, uint64_t flow)
{
    open_event(chrome, track, phase, "flow");
    write_time(chrome, time_ns);
    json_string(&chrome->json, "cat", "flow");
    json_unsigned(&chrome->json, "id", flow);
    json_string(&chrome->json, "bp", "e");
    json_close(&chrome->json, '}');
}

static void write_mark(void *state, struct track *track, enum mark_kind kind,
                       const struct mark *mark)
{
    static const char *const on_thread[] = {"B", "E", "i"};
    static const char *const on_spare_track[] = {"b", "e", "n"};
    struct chrome *chrome = state;
    struct json *json = &chrome->json;
    bool is_spare = track->kind == TRACK_SPARE;
    open_event(chrome, track, (is_spare ? on_spare_track : on_thread)[kind], mark->name);
    write_time(chrome, mark->time_ns);
    /* Only slices of one category nest on a spare track. */
    json_string(json, "cat", is_spare ? track->name : mark->category);
    if (is_spare) {
        json_open(json, "id2", '{');
        json_address(json, "local", track->turn);
        json_close(json, '}');
    }
    if (kind == MARK_INSTANT)
        json_string(json, "s", "t");
    if (mark->detail_count)
        write_details(json, mark);
    json_close(json, '}');

    for (size_t i = 0; i < mark->flow_in_count; i++)
        write_flow(chrome, track, "f", mark->time_ns, mark->flows_in[i]);
    if (mark->flow_out)
        write_flow(chrome, track, "s", mark->time_ns, mark->flow_out);
}

static void write_value(void *state, struct track *track, uint64_t time_ns, int64_t value)
{
    struct chrome *chrome = state;
    open_event(chrome, track, "C", track->name);
    write_time(chrome, time_ns);
    json_open(&chrome->json, "args", '{');
    json_signed(&chrome->json, counter_unit_name(track->unit), value);
    json_close(&chrome->json, '}');
    json_close(&chrome->json, '}');
}

static void write_name(void *state, struct track *track)
{
    struct chrome *chrome = state;
    open_event(chrome, track, "M", track->kind == TRACK_PROCESS ? "process_name" : "thread_name");
    json_open(&chrome->json, "args", '{');
    json_string(&chrome->json, "name", track->name);
    json_close(&chrome->json, '}');
    json_close(&chrome->json, '}');
}

static bool write_chrome(struct export_job *job, GError **error G_GNUC_UNUSED)
{
    struct chrome chrome = {.stream = job->stream, .json = {.out = job->out}};
    struct track_writer writer = {NULL, write_name, write_mark, write_value, &chrome};
    struct canvas *canvas = canvas_new(job->stream, job->symbols, &writer);
    output_text(job->out, "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [");
    draw_timeline(job, canvas);
    output_text(job->out, "\n], \"otherData\": {\"start_wall_time_ns\": \"");
    output_signed(job->out, trace_wall_ns(job->trace, stream_times(job->stream).start_ns));
    output_text(job->out, "\"}}\n");
    return true;
}

const struct export_format chrome_format = {
    .name = "chrome",
    .summary = "A timeline, as Chrome's trace events in JSON",
    .extensions = {".chrome.json", ".trace.json"},
    .options = EXPORT_TAKES_TIMELINE | EXPORT_TAKES_FOLLOW,
    .write = write_chrome,
};
