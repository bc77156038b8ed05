/* The Fuchsia trace format: records of 64-bit words, with tables of strings and of threads. */
#include "reader/exports/string_numbers.h"
#include "reader/exports/tracks/drawing.h"

#define MAGIC_RECORD UINT64_C(0x0016547846040010)

enum record_type {
    RECORD_METADATA,
    RECORD_INITIALIZATION,
    RECORD_STRING,
    RECORD_THREAD,
    RECORD_EVENT,
    RECORD_OBJECT = 7,
};

enum fxt_event {
    FXT_INSTANT,
    FXT_COUNTER,
    FXT_BEGIN,
    FXT_END,
    FXT_ASYNC_BEGIN = 5,
    FXT_ASYNC_END = 7,
    FXT_FLOW_BEGIN,
    FXT_FLOW_END = 10,
};

enum argument_type {
    ARGUMENT_INT = 3,
    ARGUMENT_UINT,
    ARGUMENT_DOUBLE,
    ARGUMENT_STRING,
    ARGUMENT_KOID = 8,
};

enum {
    OBJECT_PROCESS = 1,
    OBJECT_THREAD = 2,
    PROVIDER_INFO = 1,
    INLINE_STRING = 0x8000,
    MOST_STRINGS = 0x7fff,
    MOST_THREADS = 255,
    MOST_ARGUMENTS = 15,
    MOST_WORDS = 4095,
    LONGEST_STRING = 2048, /* so that a record has room for one in each argument */
};

struct record {
    size_t count;
    uint64_t words[MOST_WORDS];
};

struct fuchsia {
    struct output *out;
    const struct stream *stream;
    GHashTable *strings; /* indexes, by raw text */
    unsigned thread_count;
    struct record record, definition; /* the second is written while the first is being made */
};

static void add_word(struct record *record, uint64_t word)
{
    record->words[record->count++] = GUINT64_TO_LE(word);
}

/* Returns its length in bytes. */
static uint64_t add_text(struct record *record, const char *raw)
{
    g_autofree char *text = g_utf8_make_valid(raw, -1);
    size_t length = strlen(text);
    if (length > LONGEST_STRING)
        length = (size_t)(g_utf8_find_prev_char(text, text + LONGEST_STRING + 1) - text);
    record->words[record->count + length / 8] = 0;
    memcpy(&record->words[record->count], text, length);
    record->count += (length + 7) / 8;
    return length;
}

/* Records and arguments both start with their type and their size. */
static size_t open_part(struct record *record)
{
    return record->count++;
}

static void close_part(struct record *record, size_t opened, unsigned type, uint64_t upper_bits)
{
    record->words[opened] = GUINT64_TO_LE(type | (record->count - opened) << 4 | upper_bits << 16);
}

static void write_record(struct fuchsia *fuchsia, struct record *record, enum record_type type,
                         uint64_t upper_bits)
{
    close_part(record, 0, type, upper_bits);
    output_bytes(fuchsia->out, (const char *)record->words, record->count * sizeof(uint64_t));
    record->count = 0;
}

static uint64_t string_index(struct fuchsia *fuchsia, const char *raw)
{
    unsigned index = 0;
    if (!*raw || !string_numbers_add(fuchsia->strings, raw, &index))
        return index;
    open_part(&fuchsia->definition);
    uint64_t length = add_text(&fuchsia->definition, raw);
    write_record(fuchsia, &fuchsia->definition, RECORD_STRING, index | length << 16);
    return index;
}

/* A full table of strings starts again, but never in the middle of a record. */
static struct record *open_record(struct fuchsia *fuchsia)
{
    if (g_hash_table_size(fuchsia->strings) > MOST_STRINGS - MOST_ARGUMENTS - 2)
        g_hash_table_remove_all(fuchsia->strings);
    open_part(&fuchsia->record);
    return &fuchsia->record;
}

/* The first threads get the table's places. The others are spelt out in each of their events. */
static void declare_track(void *state, struct track *track)
{
    struct fuchsia *fuchsia = state;
    if (track->kind != TRACK_THREAD || fuchsia->thread_count == MOST_THREADS)
        return;
    track->handle = ++fuchsia->thread_count;
    struct record *record = open_record(fuchsia);
    add_word(record, (uint64_t)track->pid);
    add_word(record, (uint64_t)track->tid);
    write_record(fuchsia, record, RECORD_THREAD, track->handle);
}

static void add_number(struct fuchsia *fuchsia, enum argument_type type, const char *name,
                       uint64_t bits)
{
    size_t opened = open_part(&fuchsia->record);
    add_word(&fuchsia->record, bits);
    close_part(&fuchsia->record, opened, type, string_index(fuchsia, name));
}

static void add_argument(struct fuchsia *fuchsia, const struct field_value *value)
{
    static const enum argument_type types[] = {
        [FIELD_INT] = ARGUMENT_INT, [FIELD_UINT] = ARGUMENT_UINT, [FIELD_DOUBLE] = ARGUMENT_DOUBLE};
    if (value->type != FIELD_STRING) {
        add_number(fuchsia, types[value->type], value->name, value->natural);
        return;
    }
    size_t opened = open_part(&fuchsia->record);
    uint64_t length = add_text(&fuchsia->record, value->string);
    uint64_t reference = length ? INLINE_STRING | length : 0;
    close_part(&fuchsia->record, opened, ARGUMENT_STRING,
               string_index(fuchsia, value->name) | reference << 16);
}

/* Returns how many it added. */
static uint64_t add_arguments(struct fuchsia *fuchsia, const struct mark *mark)
{
    size_t count = mark->detail_count > MOST_ARGUMENTS ? MOST_ARGUMENTS - 1 : mark->detail_count;
    for (size_t i = 0; i < count; i++)
        add_argument(fuchsia, &mark->details[i]);
    if (count < mark->detail_count)
        add_number(fuchsia, ARGUMENT_UINT, "fields_left_out", mark->detail_count - count);
    return MIN(mark->detail_count, MOST_ARGUMENTS);
}

static void write_event(struct fuchsia *fuchsia, const struct track *track, enum fxt_event kind,
                        const struct mark *mark, uint64_t id)
{
    struct record *record = open_record(fuchsia);
    add_word(record, mark->time_ns + wall_offset_at_start(fuchsia->stream));
    if (!track->handle) {
        add_word(record, (uint64_t)track->pid);
        add_word(record, (uint64_t)track->tid);
    }
    uint64_t arguments = add_arguments(fuchsia, mark);
    if (kind == FXT_COUNTER || kind >= FXT_ASYNC_BEGIN)
        add_word(record, id);
    uint64_t category = string_index(fuchsia, mark->category);
    uint64_t name = string_index(fuchsia, mark->name);
    write_record(fuchsia, record, RECORD_EVENT,
                 kind | arguments << 4 | track->handle << 8 | category << 16 | name << 32);
}

static void write_mark(void *state, struct track *track, enum mark_kind kind,
                       const struct mark *mark)
{
    static const enum fxt_event on_thread[] = {FXT_BEGIN, FXT_END, FXT_INSTANT};
    enum fxt_event on_spare_track = kind == MARK_BEGIN ? FXT_ASYNC_BEGIN : FXT_ASYNC_END;
    write_event(state, track, track->kind == TRACK_SPARE ? on_spare_track : on_thread[kind], mark,
                track->turn);

    struct mark flow = {.time_ns = mark->time_ns, .category = "flow", .name = "flow"};
    for (size_t i = 0; i < mark->flow_in_count; i++)
        write_event(state, track, FXT_FLOW_END, &flow, mark->flows_in[i]);
    if (mark->flow_out)
        write_event(state, track, FXT_FLOW_BEGIN, &flow, mark->flow_out);
}

static void write_value(void *state, struct track *track, uint64_t time_ns, int64_t value)
{
    struct field_value number = {
        .name = counter_unit_name(track->unit), .type = FIELD_INT, .integer = value};
    struct mark mark = {.time_ns = time_ns,
                        .category = "counter",
                        .name = track->name,
                        .details = &number,
                        .detail_count = 1};
    write_event(state, track, FXT_COUNTER, &mark, 0);
}

static void write_name(void *state, struct track *track)
{
    struct fuchsia *fuchsia = state;
    bool is_thread = track->kind == TRACK_THREAD;
    struct record *record = open_record(fuchsia);
    add_word(record, (uint64_t)track->tid);
    if (is_thread)
        add_number(fuchsia, ARGUMENT_KOID, "process", (uint64_t)track->pid);
    uint64_t name = string_index(fuchsia, track->name);
    write_record(fuchsia, record, RECORD_OBJECT,
                 (is_thread ? OBJECT_THREAD : OBJECT_PROCESS) | name << 8 | is_thread << 24);
}

static void write_preamble(struct fuchsia *fuchsia)
{
    uint64_t magic = GUINT64_TO_LE(MAGIC_RECORD);
    output_bytes(fuchsia->out, (const char *)&magic, sizeof magic);

    uint64_t provider = 1;
    uint64_t length = add_text(open_record(fuchsia), "libtrace");
    write_record(fuchsia, &fuchsia->record, RECORD_METADATA,
                 PROVIDER_INFO | provider << 4 | length << 36);

    uint64_t ticks_per_second = 1000000000;
    add_word(open_record(fuchsia), ticks_per_second);
    write_record(fuchsia, &fuchsia->record, RECORD_INITIALIZATION, 0);
}

static bool write_fuchsia(struct export_job *job, GError **error G_GNUC_UNUSED)
{
    g_autofree struct fuchsia *fuchsia = g_new0(struct fuchsia, 1);
    fuchsia->out = job->out;
    fuchsia->stream = job->stream;
    fuchsia->strings = string_numbers_new(stream_owner(job->stream));
    struct track_writer writer = {declare_track, write_name, write_mark, write_value, fuchsia};
    struct canvas *canvas = canvas_new(job->stream, job->symbols, &writer);
    write_preamble(fuchsia);
    draw_timeline(job, canvas);
    return true;
}

const struct export_format fuchsia_format = {
    .name = "fuchsia",
    .summary = "A timeline, in the Fuchsia trace format",
    .extensions = {".fxt"},
    .options = EXPORT_TAKES_TIMELINE | EXPORT_TAKES_FOLLOW,
    .binary = true,
    .write = write_fuchsia,
};
