/* The Common Trace Format 1.8: a folder with a file of packets for each thread, and metadata. */

#include "reader/base/containers.h"
#include "reader/exports/ctf/metadata.h"
#include "reader/exports/tracks/drawing.h"

#define PACKET_MAGIC 0xc1fc1fc1
#define STREAM_PREFIX "thread-"
#define METADATA_FILE "metadata"

enum {
    PACKET_HEAD_BYTES = 44,
    PACKET_BYTES = 64 << 10,
    MOST_WAITING_BYTES = 16 << 20,
};

struct thread_stream {
    const struct thread *thread;
    GString *events; /* of the open packet, or NULL */
    uint64_t first_ns, last_ns;
    uint64_t discarded;
    bool has_packets;
};

struct ctf {
    const struct trace *trace;
    const struct output_folder *folder;
    struct ctf_classes *classes;
    struct ctf_record record;
    GPtrArray *streams; /* struct thread_stream or NULL, by thread */
    size_t waiting_bytes;
    GError **error; /* the first, after which nothing is written */
};

static void open_packet(struct thread_stream *stream, uint64_t time_ns)
{
    stream->events = g_string_new(NULL);
    stream->first_ns = stream->last_ns = time_ns;
}

static void close_packet(struct ctf *ctf, struct thread_stream *stream)
{
    if (!stream || !stream->events)
        return;
    g_autoptr(GString) events = g_steal_pointer(&stream->events);
    g_autoptr(GString) packet = g_string_sized_new(PACKET_HEAD_BYTES + events->len);
    const struct thread *thread = stream->thread;
    int32_t pid = trace_process(ctf->trace, thread->process)->pid;
    uint64_t bits = 8 * (PACKET_HEAD_BYTES + events->len);
    ctf_append_number(packet, PACKET_MAGIC, 4);
    ctf_append_number(packet, stream->first_ns, 8);
    ctf_append_number(packet, stream->last_ns, 8);
    ctf_append_number(packet, bits, 4);
    ctf_append_number(packet, bits, 4);
    ctf_append_number(packet, stream->discarded, 8);
    ctf_append_number(packet, (uint64_t)pid, 4);
    ctf_append_number(packet, (uint64_t)thread->tid, 4);
    g_string_append_len(packet, events->str, (gssize)events->len);

    g_autofree char *name = g_strdup_printf(STREAM_PREFIX "%d-%d-%u", pid, thread->tid, thread->id);
    output_folder_append(ctf->folder, name, packet->str, packet->len, ctf->error);
    ctf->waiting_bytes -= events->len;
    stream->has_packets = true;
}

static void close_packets(struct ctf *ctf)
{
    for (unsigned i = 0; i < ctf->streams->len; i++)
        close_packet(ctf, g_ptr_array_index(ctf->streams, i));
}

static struct thread_stream *stream_of(struct ctf *ctf, uint32_t thread)
{
    void **slot = table_slot(ctf->streams, thread);
    if (G_UNLIKELY(!*slot)) {
        struct thread_stream *stream = *slot = g_new0(struct thread_stream, 1);
        stream->thread = trace_thread(ctf->trace, thread);
    }
    return *slot;
}

/* Readers take the difference between two packets' counts, so there must be one before. */
static void count_loss(struct ctf *ctf, struct thread_stream *stream, const struct event *event)
{
    if (!stream->has_packets && !stream->events)
        open_packet(stream, event->time_ns);
    close_packet(ctf, stream);
    stream->discarded += event->lost.count;
}

static void write_event(struct ctf *ctf, const struct step *step)
{
    const struct event *event = step->event;
    struct thread_stream *stream = stream_of(ctf, event->thread);
    ctf_record_fill(&ctf->record, ctf->trace, step);
    unsigned id = ctf_class_of(ctf->classes, &ctf->record.shape);
    if (id >= CTF_MOST_CLASSES) {
        fail(ctf->error, "the trace has more than %d types of event", CTF_MOST_CLASSES);
        return;
    }
    if (event->kind == EVENT_LOST)
        count_loss(ctf, stream, event);
    /* An event holds only the low half of its time. */
    if (event->time_ns - stream->last_ns > UINT32_MAX)
        close_packet(ctf, stream);
    if (!stream->events)
        open_packet(stream, event->time_ns);

    size_t before = stream->events->len;
    ctf_append_number(stream->events, id, 2);
    ctf_append_number(stream->events, event->time_ns, 4);
    g_string_append_len(stream->events, ctf->record.bytes->str, (gssize)ctf->record.bytes->len);
    stream->last_ns = event->time_ns;
    ctf->waiting_bytes += stream->events->len - before;
    if (stream->events->len >= PACKET_BYTES)
        close_packet(ctf, stream);
    if (ctf->waiting_bytes > MOST_WAITING_BYTES)
        close_packets(ctf);
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    struct ctf *ctf = state;
    for (size_t i = 0; i < count && !*ctf->error; i++)
        if (steps[i].flags & STEP_SHOWN)
            write_event(ctf, &steps[i]);
}

static bool write_ctf(struct export_job *job, GError **error)
{
    struct owner *owner = stream_owner(job->stream);
    struct ctf ctf = {
        .trace = job->trace,
        .folder = job->folder,
        .error = error,
        .classes = ctf_classes_new(owner),
        .record.bytes = g_string_new(NULL),
        .streams = owned_pointers(owner, g_free),
    };
    stream_add_consumer(job->stream, take_steps, &ctf);
    export_read(job);
    close_packets(&ctf);
    g_autofree char *metadata =
        ctf_metadata(ctf.classes, job->trace, (int64_t)wall_offset_at_start(job->stream));
    output_folder_append(job->folder, METADATA_FILE, metadata, strlen(metadata), error);

    g_string_free(ctf.record.bytes, true);
    return !*error;
}

static bool is_ctf_file(const char *name)
{
    return g_str_equal(name, METADATA_FILE) || g_str_has_prefix(name, STREAM_PREFIX);
}

const struct export_format ctf_format = {
    .name = "ctf",
    .summary = "Every event, as a folder for Babeltrace",
    .extensions = {".ctf"},
    .options = EXPORT_TAKES_FOLLOW,
    .binary = true,
    .owns_file = is_ctf_file,
    .write = write_ctf,
};
