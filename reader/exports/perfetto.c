/* Perfetto's own format: track events, and heap dumps for its flame graph. */
#include "reader/exports/perfetto_heap.h"
#include "reader/exports/tracks/drawing.h"

enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_OF_PROCESS = 3,
    TRACK_OF_THREAD = 4,
    TRACK_PARENT_UUID = 5,
    TRACK_OF_COUNTER = 8,
};
enum { OWNER_PID = 1, OWNER_TID = 2, OWNER_THREAD_NAME = 5, OWNER_PROCESS_NAME = 6 };
enum { COUNTER_UNIT = 3, COUNTER_UNIT_BYTES = 3 };
enum {
    MARK_ANNOTATION = 4,
    MARK_TYPE = 9,
    MARK_TRACK_UUID = 11,
    MARK_CATEGORY = 22,
    MARK_NAME = 23,
    MARK_COUNTER_VALUE = 30,
    MARK_FLOW = 47,
    MARK_TERMINATING_FLOW = 48,
};
enum { TYPE_BEGIN = 1, TYPE_END, TYPE_INSTANT, TYPE_COUNTER };
enum {
    ANNOTATION_UINT = 3,
    ANNOTATION_INT = 4,
    ANNOTATION_DOUBLE = 5,
    ANNOTATION_STRING = 6,
    ANNOTATION_NAME = 10,
};

/* Unique among joined files too. */
static uint64_t global_id(const struct packets *packets, uint64_t id)
{
    return id << 29 | packets->sequence;
}

static void add_owner(struct protobuf *message, const struct track *track)
{
    bool is_thread = track->kind == TRACK_THREAD;
    size_t owner = protobuf_open(message, is_thread ? TRACK_OF_THREAD : TRACK_OF_PROCESS);
    protobuf_number(message, OWNER_PID, (uint64_t)track->pid);
    if (is_thread)
        protobuf_number(message, OWNER_TID, (uint64_t)track->tid);
    if (track->name)
        protobuf_string(message, is_thread ? OWNER_THREAD_NAME : OWNER_PROCESS_NAME, track->name);
    protobuf_close(message, owner);
}

static void describe_track(void *state, struct track *track)
{
    struct packets *packets = state;
    struct protobuf *message = packet_open(packets, PACKET_TRACK_DESCRIPTOR, 0);
    protobuf_number(message, TRACK_UUID, global_id(packets, track->id));
    if (track->kind == TRACK_PROCESS || track->kind == TRACK_THREAD) {
        add_owner(message, track);
    } else {
        protobuf_number(message, TRACK_PARENT_UUID, global_id(packets, track->process->id));
        protobuf_string(message, TRACK_NAME, track->name);
    }
    if (track->kind == TRACK_COUNTER) {
        size_t counter = protobuf_open(message, TRACK_OF_COUNTER);
        if (track->unit == COUNTS_BYTES)
            protobuf_number(message, COUNTER_UNIT, COUNTER_UNIT_BYTES);
        protobuf_close(message, counter);
    }
    packet_close(packets);
}

static void add_annotation(struct protobuf *message, const struct field_value *value)
{
    size_t annotation = protobuf_open(message, MARK_ANNOTATION);
    protobuf_string(message, ANNOTATION_NAME, value->name);
    if (value->type == FIELD_STRING)
        protobuf_string(message, ANNOTATION_STRING, value->string);
    else if (value->type == FIELD_DOUBLE)
        protobuf_double(message, ANNOTATION_DOUBLE, value->real);
    else
        protobuf_number(message, value->type == FIELD_INT ? ANNOTATION_INT : ANNOTATION_UINT,
                        value->natural);
    protobuf_close(message, annotation);
}

static struct protobuf *open_event(struct packets *packets, const struct track *track,
                                   unsigned type, uint64_t time_ns)
{
    struct protobuf *message = packet_open(packets, PACKET_TRACK_EVENT, time_ns);
    protobuf_number(message, MARK_TYPE, type);
    protobuf_number(message, MARK_TRACK_UUID, global_id(packets, track->id));
    return message;
}

static void write_mark(void *state, struct track *track, enum mark_kind kind,
                       const struct mark *mark)
{
    static const unsigned types[] = {TYPE_BEGIN, TYPE_END, TYPE_INSTANT};
    struct packets *packets = state;
    struct protobuf *message = open_event(packets, track, types[kind], mark->time_ns);
    if (kind != MARK_END) {
        protobuf_string(message, MARK_CATEGORY, mark->category);
        protobuf_string(message, MARK_NAME, mark->name);
    }
    for (size_t i = 0; i < mark->detail_count; i++)
        add_annotation(message, &mark->details[i]);
    for (size_t i = 0; i < mark->flow_in_count; i++)
        protobuf_fixed64(message, MARK_TERMINATING_FLOW, global_id(packets, mark->flows_in[i]));
    if (mark->flow_out)
        protobuf_fixed64(message, MARK_FLOW, global_id(packets, mark->flow_out));
    packet_close(packets);
}

static void write_value(void *state, struct track *track, uint64_t time_ns, int64_t value)
{
    struct protobuf *message = open_event(state, track, TYPE_COUNTER, time_ns);
    protobuf_number(message, MARK_COUNTER_VALUE, (uint64_t)value);
    packet_close(state);
}

static bool write_perfetto(struct export_job *job, GError **error G_GNUC_UNUSED)
{
    struct packets packets = {.out = job->out, .stream = job->stream};
    struct track_writer writer = {describe_track, describe_track, write_mark, write_value,
                                  &packets};
    struct canvas *canvas = canvas_new(job->stream, job->symbols, &writer);
    struct heap_dumps *dumps = heap_dumps_new(canvas, &packets);
    draw_timeline(job, canvas);
    heap_dumps_finish(dumps);
    protobuf_clear(&packets.message);
    return true;
}

const struct export_format perfetto_format = {
    .name = "perfetto",
    .summary = "A timeline with heap flame graphs, for Perfetto",
    .extensions = {".pftrace", ".perfetto-trace", ".perfetto"},
    .options = EXPORT_TAKES_TIMELINE | EXPORT_TAKES_FOLLOW,
    .binary = true,
    .write = write_perfetto,
};
