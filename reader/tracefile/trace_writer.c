#include "reader/tracefile/trace_writer.h"

#include "reader/tracefile/event_encoder.h"
#include "reader/tracefile/table_encoder.h"
#include "reader/tracefile/user_events.h"

enum {
    SLICE_EVENTS = 1024, /* encoded in one go, which needs room for the worst case */
    RESTART_EVENTS = 1 << 24,
    FULL_PAYLOADS = 4 << 20, /* with the other sections, this stays below MAX_CHUNK_BYTES */
};

struct trace_writer {
    struct owner *owner;
    struct chunk_output output;
    uint32_t sequence;
    struct table_encoder *tables;
    struct event_encoder *encoder; /* NULL until the next restart */
    uint64_t restarted_at;
    struct chunk *events; /* being filled, or NULL */
    struct stream_position added, sent;
};

typedef bool table_filler(struct table_encoder *encoder, struct chunk *chunk, bool final);

struct trace_writer *trace_writer_open(int fd, const struct trace *trace)
{
    struct owner *owner = owner_new();
    struct trace_writer *writer = owned_new(owner, struct trace_writer);
    writer->owner = owner;
    writer->tables = table_encoder_new(owner, trace);
    chunk_output_start(&writer->output, fd);
    return writer;
}

static void send_chunk(struct trace_writer *writer, struct chunk *chunk, enum chunk_kind kind)
{
    chunk->header.kind = kind;
    chunk->header.reached = writer->sent;
    chunk->header.sequence = writer->sequence++;
    g_async_queue_push(writer->output.queue.full, chunk);
}

static void send_tables(struct trace_writer *writer, enum chunk_kind kind, table_filler *fill,
                        bool final)
{
    for (bool done = false; !done;) {
        struct chunk *chunk = chunk_queue_take_empty(&writer->output.queue);
        done = fill(writer->tables, chunk, final);
        if (chunk_size(chunk))
            send_chunk(writer, chunk, kind);
        else
            g_async_queue_push_front(writer->output.queue.empty, chunk);
    }
}

static void send_events(struct trace_writer *writer)
{
    send_tables(writer, CHUNK_TABLES, table_encoder_write_tables, false);
    if (!writer->events)
        return;
    writer->sent = writer->added;
    send_chunk(writer, g_steal_pointer(&writer->events), CHUNK_EVENTS);
    if (writer->sent.events - writer->restarted_at >= RESTART_EVENTS)
        g_clear_pointer(&writer->encoder, g_free);
}

static void begin_events(struct trace_writer *writer)
{
    writer->events = chunk_queue_take_empty(&writer->output.queue);
    if (writer->encoder)
        return;
    writer->encoder = event_encoder_new();
    writer->restarted_at = writer->sent.events;
    writer->events->header.flags = CHUNK_RESTARTS | CHUNK_LEARNS_STEP;
}

static size_t room_in_chunk(const struct trace_writer *writer)
{
    return MAX_CHUNK_EVENTS - (size_t)(writer->added.events - writer->sent.events);
}

static bool chunk_is_full(const struct trace_writer *writer)
{
    return !room_in_chunk(writer) ||
           buffer_size(&writer->events->sections[SECTION_USER_EVENTS]) >= FULL_PAYLOADS;
}

static inline bool is_plain(const struct event *event)
{
    return event->kind <= EVENT_REALLOC || !event_is(event, NAMES_STRING | USER_EVENT);
}

/* Encodes at least one event, and returns how many. */
static size_t encode_some(struct trace_writer *writer, const struct event *events, size_t count)
{
    size_t limit = MIN(count, SLICE_EVENTS);
    size_t plain = 0;
    while (plain < limit && is_plain(&events[plain]))
        plain++;
    if (plain) {
        event_encoder_add(writer->encoder, writer->events, events, plain);
        return plain;
    }
    struct event event = events[0];
    if (event_is_user_event(&event))
        user_event_encode(&writer->events->sections[SECTION_USER_EVENTS], &event);
    else
        event.name.string = table_encoder_string(writer->tables, (uint32_t)event.name.string);
    event_encoder_add(writer->encoder, writer->events, &event, 1);
    return 1;
}

void trace_writer_add(struct trace_writer *writer, const struct event *events, size_t count)
{
    table_encoder_notice_threads(writer->tables);
    for (size_t done = 0; done < count;) {
        if (!writer->events)
            begin_events(writer);
        size_t encoded =
            encode_some(writer, events + done, MIN(count - done, room_in_chunk(writer)));
        done += encoded;
        writer->added.events += encoded;
        writer->added.time_ns = events[done - 1].time_ns;
        if (chunk_is_full(writer))
            send_events(writer);
    }
}

/* Its events are a series of their own, in one chunk, and count as none of the file's. */
static void send_digest_events(struct trace_writer *writer, const GArray *events)
{
    _Static_assert((int)MOST_DIGEST_EVENTS <= (int)MAX_CHUNK_EVENTS, "they fit in a chunk");
    g_clear_pointer(&writer->encoder, g_free);
    begin_events(writer);
    for (size_t done = 0; done < events->len;)
        done += encode_some(writer, &g_array_index(events, struct event, done), events->len - done);
    send_chunk(writer, g_steal_pointer(&writer->events), CHUNK_DIGEST_EVENTS);
}

void trace_writer_add_digest(struct trace_writer *writer, const struct digest *digest)
{
    if (!digest)
        return;
    send_events(writer);
    struct chunk *chunk = chunk_queue_take_empty(&writer->output.queue);
    for (unsigned i = 0; i < digest->figures->len; i++)
        buffer_add_number(&chunk->sections[SECTION_FIGURES],
                          g_array_index(digest->figures, uint64_t, i));
    /* With room for its section's header. */
    if (chunk_size(chunk) > MAX_CHUNK_BYTES - 3 * NUMBER_MAX_BYTES) {
        g_async_queue_push_front(writer->output.queue.empty, chunk);
        return;
    }
    send_chunk(writer, chunk, CHUNK_DIGEST_FIGURES);
    send_digest_events(writer, digest->events);
}

void trace_writer_flush(struct trace_writer *writer)
{
    send_events(writer);
    send_tables(writer, CHUNK_SYMBOLS, table_encoder_write_symbols, false);
}

int trace_writer_error(const struct trace_writer *writer)
{
    return g_atomic_int_get(&writer->output.result.error);
}

struct output_result trace_writer_close(struct trace_writer *writer)
{
    send_events(writer);
    send_tables(writer, CHUNK_TABLES, table_encoder_write_tables, true);
    send_tables(writer, CHUNK_SYMBOLS, table_encoder_write_symbols, true);
    send_chunk(writer, chunk_queue_take_empty(&writer->output.queue), CHUNK_END);

    chunk_queue_finish(&writer->output.queue);
    struct output_result result = writer->output.result;
    g_free(writer->encoder);
    owner_free(writer->owner);
    return result;
}
