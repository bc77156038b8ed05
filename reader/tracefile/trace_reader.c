#include "reader/tracefile/trace_reader.h"

#include <inttypes.h>
#include <string.h>

#include "reader/base/containers.h"
#include "reader/base/descriptor.h"
#include "reader/tracefile/chunk_input.h"
#include "reader/tracefile/stored_digest.h"
#include "reader/tracefile/table_decoder.h"
#include "reader/tracefile/user_events.h"

struct trace_reader {
    struct source source;
    struct owner *owner;
    char *name;
    struct chunk_index index;
    bool has_digest;
    struct chunk_input *input; /* NULL before the first read */
    struct table_decoder *tables;

    uint64_t chunk_offset;
    uint64_t chunk_end; /* the number of events at the end of the current chunk */
    struct stream_position reached;
    uint64_t first_time_ns;
    GHashTable *ended_processes; /* the ids of those whose last event was delivered */

    struct byte_cursor user_events;
    bool user_events_overrun;
    GPtrArray *payloads; /* of the events that were read last */
};

/* Those that the file breaks off in the middle of. */
static void mark_unfinished_processes(struct trace_reader *reader)
{
    const GArray *ids = table_decoder_ids(reader->tables)->processes;
    FOR_EACH (const uint32_t, id, ids) {
        struct process *process = trace_process(reader->source.trace, *id);
        if (g_hash_table_contains(reader->ended_processes, GUINT_TO_POINTER(process->id)))
            continue;
        process->damaged = true;
        if (process->end == END_RUNNING) {
            process->end = END_UNKNOWN;
            process->end_ns = MAX(process->start_ns, reader->reached.time_ns);
        }
    }
}

static char *describe_missing(const struct trace_reader *reader)
{
    const struct chunk_index *index = &reader->index;
    uint64_t events = reader->reached.events;
    double seconds = (double)(reader->reached.time_ns - reader->first_time_ns) / 1e9;
    if (index->has_footer && index->whole.events == events)
        return g_strdup_printf("all %" PRIu64 " events are intact", events);
    if (!events)
        return g_strdup("no event could be read");
    if (index->has_footer && index->whole.events > events)
        return g_strdup_printf("the first %" PRIu64 " events (%.3f s) are intact, and the last "
                               "%" PRIu64 " are missing",
                               events, seconds, index->whole.events - events);
    return g_strdup_printf("the first %" PRIu64 " events (%.3f s) are intact, and whatever "
                           "followed them is missing",
                           events, seconds);
}

/* Without a `problem`, the file simply stops. */
static void end_early(struct trace_reader *reader, uint64_t offset, const char *problem)
{
    struct trace *trace = reader->source.trace;
    g_autofree char *missing = describe_missing(reader);
    if (problem)
        trace_note(trace, "%s is damaged from byte %" PRIu64 " (%s): %s", reader->name, offset,
                   problem, missing);
    else
        trace_note(trace, "%s is cut short, or still being written, at byte %" PRIu64 ": %s",
                   reader->name, reader->index.size, missing);
    trace->damaged = true;
    mark_unfinished_processes(reader);
    reader->source.ended = true;
}

static void end_after_last_chunk(struct trace_reader *reader)
{
    const struct chunk_index *index = &reader->index;
    if (index->problem)
        end_early(reader, index->end_offset, index->cut ? NULL : index->problem);
    reader->source.ended = true;
    reader->source.bytes_read = index->size;
}

static void note_lost_symbols(struct trace_reader *reader, uint64_t offset, const char *problem)
{
    if (!reader->source.trace->damaged)
        trace_note(reader->source.trace,
                   "%s is damaged at byte %" PRIu64 " (%s): some of its symbols are missing",
                   reader->name, offset, problem);
    reader->source.trace->damaged = true;
}

static void take_chunk(struct trace_reader *reader)
{
    struct loaded_chunk next = chunk_input_next(reader->input);
    if (!next.chunk) {
        end_after_last_chunk(reader);
        return;
    }
    const struct chunk_header *header = &next.chunk->header;
    reader->source.bytes_read += CHUNK_HEADER_SIZE + header->size;
    if (!next.problem && !chunk_kind_has_events(header->kind))
        next.problem = table_decoder_read(reader->tables, next.chunk);

    if (next.problem && header->kind == CHUNK_SYMBOLS) {
        note_lost_symbols(reader, next.offset, next.problem);
    } else if (next.problem) {
        end_early(reader, next.offset, next.problem);
    } else if (chunk_kind_has_events(header->kind)) {
        reader->user_events =
            cursor_over(&next.chunk->sections[SECTION_USER_EVENTS], &reader->user_events_overrun);
        reader->chunk_offset = next.offset;
        reader->chunk_end += next.event_count;
    }
}

static bool translate_word(const GArray *ids, uint64_t *word)
{
    uint32_t id;
    if (!translate_id(ids, *word, &id))
        return false;
    *word = id;
    return true;
}

/* Checks the words of an event other than an allocator call, and applies it to the tables. */
static bool accept_rare_event(struct trace_reader *reader, struct event *event)
{
    struct trace *trace = reader->source.trace;
    const struct file_ids *ids = table_decoder_ids(reader->tables);
    if (event_is_user_event(event)) {
        trace->has_user_events = true;
        return user_event_decode(&reader->user_events, ids, event, reader->payloads);
    }
    if (event_is(event, NAMES_STRING) && !translate_word(ids->strings, &event->name.string))
        return false;
    switch (event->kind) {
    case EVENT_THREAD_NAME:
        event->name.string = trace_name_thread(trace, trace_thread(trace, event->thread),
                                               trace_string(trace, (uint32_t)event->name.string));
        return true;
    case EVENT_MODULE_LOAD:
    case EVENT_MODULE_UNLOAD:
        return translate_word(ids->modules, &event->module.id);
    case EVENT_PROCESS_START: /* a trace that may have one gets no digest */
        trace_process(trace, event->process)->no_fatal_free = reader->has_digest;
        return true;
    case EVENT_MODE:
        return event->mode.mode < MODE_COUNT;
    case EVENT_EXEC:
    case EVENT_PROCESS_EXIT:
        g_hash_table_add(reader->ended_processes, GUINT_TO_POINTER(event->process));
        return true;
    default:
        return true;
    }
}

struct writer_ids {
    uint32_t process, thread;
};

static bool translate_writer(const struct trace_reader *reader, struct writer_ids in_file,
                             struct writer_ids *in_trace)
{
    const struct file_ids *ids = table_decoder_ids(reader->tables);
    return translate_id(ids->processes, in_file.process, &in_trace->process) &&
           translate_id(ids->threads, in_file.thread, &in_trace->thread) &&
           trace_thread(reader->source.trace, in_trace->thread)->process == in_trace->process;
}

/* Copies the `decoded` events with the trace's ids. Returns how many of them are valid, and counts
 * those of unknown kinds among them. */
static size_t accept_events(struct trace_reader *reader, const struct event *decoded,
                            struct event *events, size_t count, size_t *unknown)
{
    const GArray stacks = *table_decoder_ids(reader->tables)->stacks;
    struct writer_ids writer;
    for (size_t i = 0; i < count; i++) {
        struct writer_ids in_file = {decoded[i].process, decoded[i].thread};
        bool is_same_writer = i && in_file.process == decoded[i - 1].process &&
                              in_file.thread == decoded[i - 1].thread;
        events[i] = decoded[i];
        if (G_UNLIKELY(!is_same_writer && !translate_writer(reader, in_file, &writer)) ||
            G_UNLIKELY(!translate_id(&stacks, decoded[i].stack, &events[i].stack)))
            return i;
        events[i].process = writer.process;
        events[i].thread = writer.thread;
        if (G_LIKELY(events[i].kind <= EVENT_REALLOC))
            continue;
        if (!accept_rare_event(reader, &events[i]))
            return i;
        *unknown += events[i].kind >= EVENT_KIND_COUNT;
    }
    return count;
}

static size_t drop_unknown_kinds(struct trace_reader *reader, struct event *events, size_t count)
{
    trace_note(reader->source.trace, "%s has events of kinds that only a newer tracereader shows",
               reader->name);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (events[i].kind < EVENT_KIND_COUNT)
            events[kept++] = events[i];
    return kept;
}

static size_t read_events(struct source *source, struct event *events, size_t capacity)
{
    struct trace_reader *reader = (struct trace_reader *)source;
    if (!reader->input)
        reader->input = chunk_input_open(&reader->index, CHUNK_EVENTS);
    g_ptr_array_set_size(reader->payloads, 0);
    while (!source->ended && reader->reached.events == reader->chunk_end)
        take_chunk(reader);
    if (source->ended)
        return 0;

    size_t wanted = (size_t)MIN(capacity, reader->chunk_end - reader->reached.events);
    size_t unknown = 0;
    size_t count = 0;
    while (count < wanted) {
        size_t decoded;
        const struct event *next = chunk_input_events(reader->input, wanted - count, &decoded);
        size_t valid = accept_events(reader, next, events + count, decoded, &unknown);
        count += valid;
        if (!decoded || valid < decoded)
            break;
    }
    if (count) {
        if (!reader->reached.events)
            reader->first_time_ns = events[0].time_ns;
        reader->reached.events += count;
        reader->reached.time_ns = source->reached_ns = events[count - 1].time_ns;
    }
    if (count < wanted)
        end_early(reader, reader->chunk_offset, "an event is invalid");
    return unknown ? drop_unknown_kinds(reader, events, count) : count;
}

static bool find_end_time(struct source *source, uint64_t *time_ns)
{
    const GArray *entries = ((struct trace_reader *)source)->index.entries;
    *time_ns = 0;
    if (entries->len)
        *time_ns =
            g_array_index(entries, struct index_entry, entries->len - 1).header.reached.time_ns;
    return true;
}

static GArray *turn_to_digest(struct source *source, uint64_t version)
{
    struct trace_reader *reader = (struct trace_reader *)source;
    /* The figures have the file's ids, which are the trace's only if that has no others. */
    g_assert(!reader->input && !source->trace->processes->len);
    GArray *figures = stored_digest_figures(&reader->index, version);
    if (figures)
        reader->input = chunk_input_open(&reader->index, CHUNK_DIGEST_EVENTS);
    return figures;
}

static void close_reader(struct source *source)
{
    struct trace_reader *reader = (struct trace_reader *)source;
    g_clear_pointer(&reader->input, chunk_input_close);
    chunk_index_close(&reader->index);
    owner_free(reader->owner);
}

struct source *trace_reader_open(struct trace *trace, int fd, const char *name, GError **error)
{
    static const struct source_operations operations = {
        .read = read_events,
        .find_end_time = find_end_time,
        .turn_to_digest = turn_to_digest,
        .close = close_reader,
    };
    struct chunk_index index;
    if (!chunk_index_open(&index, fd, name, error))
        return NULL;

    struct owner *owner = owner_new();
    struct trace_reader *reader = owned_new(owner, struct trace_reader);
    *reader = (struct trace_reader){
        .source = {.operations = &operations, .trace = trace, .bytes_in_all = index.size},
        .owner = owner,
        .name = own(owner, g_strdup(name), g_free),
        .index = index,
        .has_digest = file_has_digest(&index),
        .tables = table_decoder_new(owner, trace),
        .payloads = owned_pointers(owner, g_free),
        .ended_processes = owned_table(owner, NULL, NULL, NULL, NULL),
    };
    return &reader->source;
}

bool is_trace_file(const char *path)
{
    char magic[MAGIC_SIZE];
    size_t size = read_file_start(path, magic, sizeof magic);
    return size > 0 && memcmp(magic, TRACE_FILE_MAGIC, size) == 0;
}
