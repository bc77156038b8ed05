#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "reader/base/descriptor.h"
#include "reader/tracefile/chunk_index.h"
#include "reader/tracefile/record.h"
#include "reader/tracefile/trace_reader.h"
#include "reader/tracefile/trace_writer.h"
#include "tests/unit/random_trace.h"
#include "tests/unit/unit.h"

#ifndef FIXTURES
#define FIXTURES "tests/fixtures"
#endif

/* A trace with all its events. */
struct contents {
    struct trace *trace;
    GArray *events;
    GError *error;
    uint64_t end_time_ns;
};

static struct contents contents_new(void)
{
    return (struct contents){trace_new(), g_array_sized_new(false, false, sizeof(struct event), 1),
                             NULL, 0};
}

static void contents_clear(struct contents *contents)
{
    trace_free(contents->trace);
    g_array_unref(contents->events);
    g_clear_error(&contents->error);
}

#define SCOPED __attribute__((cleanup(contents_clear)))

static struct event *event_at(const struct contents *contents, unsigned index)
{
    return &g_array_index(contents->events, struct event, index);
}

static GByteArray *take_file(int fd)
{
    unsigned size = (unsigned)lseek(fd, 0, SEEK_END);
    GByteArray *file = g_byte_array_set_size(g_byte_array_new(), size);
    assert_int_equal(read_fully_at(fd, file->data, size, 0), size);
    close(fd);
    return file;
}

/* Grows `made` and writes it bit by bit, as a recorder does. */
static GByteArray *record(struct contents *made, uint32_t seed, unsigned flushes, unsigned each)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    int fd = memfd_create("trace", 0);
    struct trace_writer *writer = trace_writer_open(fd, made->trace);
    for (unsigned i = 0; i < flushes; i++) {
        random_trace_grow(made->trace, made->events, random, each);
        trace_writer_add(writer, event_at(made, i * each), each);
        trace_writer_flush(writer);
    }
    random_trace_finish(made->trace, random);
    struct output_result result = trace_writer_close(writer);
    assert_int_equal(result.error, 0);
    assert_int_equal(result.reached.events, made->events->len);
    return take_file(fd);
}

static GByteArray *save(const struct contents *made)
{
    int fd = memfd_create("trace", 0);
    struct trace_writer *writer = trace_writer_open(fd, made->trace);
    trace_writer_add(writer, event_at(made, 0), made->events->len);
    assert_int_equal(trace_writer_close(writer).error, 0);
    return take_file(fd);
}

static struct contents read_descriptor(int fd)
{
    struct contents read = contents_new();
    struct source *source = trace_reader_open(read.trace, fd, "it", &read.error);
    if (!source)
        return read;
    assert_true(source->operations->find_end_time(source, &read.end_time_ns));
    while (!source->ended) {
        struct event events[333];
        size_t count = source->operations->read(source, events, G_N_ELEMENTS(events));
        for (size_t i = 0; i < count; i++)
            keep_payload(&events[i]);
        g_array_append_vals(read.events, events, (unsigned)count);
    }
    source->operations->close(source);
    return read;
}

static struct contents read_bytes(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("trace", 0);
    assert_true(write_fully(fd, bytes, size));
    lseek(fd, 0, SEEK_SET);
    return read_descriptor(fd);
}

static void assert_events_begin(const struct contents *whole, const struct contents *part)
{
    assert_in_range(part->events->len, 0, whole->events->len);
    for (unsigned i = 0; i < part->events->len; i++) {
        g_autofree char *expected = describe_event(whole->trace, event_at(whole, i));
        g_autofree char *found = describe_event(part->trace, event_at(part, i));
        assert_string_equal(found, expected);
    }
}

static void assert_same(const struct contents *made, const struct contents *read)
{
    assert_null(read->error);
    assert_int_equal(read->events->len, made->events->len);
    assert_events_begin(made, read);
    g_autofree char *expected = describe_tables(made->trace);
    g_autofree char *found = describe_tables(read->trace);
    assert_string_equal(found, expected);
    assert_int_equal(read->end_time_ns, event_at(made, made->events->len - 1)->time_ns);
}

static void assert_says(const struct contents *read, const char *words)
{
    const GPtrArray *notes = read->trace->notes;
    assert_true(read->error || notes->len);
    const char *said =
        read->error ? read->error->message : g_ptr_array_index(notes, notes->len - 1);
    if (!strstr(said, words))
        fail_msg("'%s' lacks '%s'", said, words);
}

static void everything_written_is_read_back(G_GNUC_UNUSED void **state)
{
    for (uint32_t seed = 1; seed <= 30; seed++) {
        SCOPED struct contents made = contents_new();
        made.trace->damaged = seed % 2;
        g_autoptr(GByteArray) file = record(&made, seed, 1 + seed % 7, 1 + seed * seed);
        SCOPED struct contents read = read_bytes(file->data, file->len);
        assert_same(&made, &read);
    }
}

static void a_pipe_reads_as_a_file_does(G_GNUC_UNUSED void **state)
{
    SCOPED struct contents made = contents_new();
    g_autoptr(GByteArray) file = record(&made, 1, 2, 100);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_true(write_fully(ends[1], file->data, file->len));
    close(ends[1]);
    SCOPED struct contents read = read_descriptor(ends[0]);
    assert_same(&made, &read);
}

/* Scattered blocks are freed, and allocated again in the same order, on a clock that ticks every
 * 10.02 ns. Only the first round's addresses are news. */
static void reuse_in_order_and_a_steady_clock_take_little_room(G_GNUC_UNUSED void **state)
{
    enum { BLOCKS = 2000, ROUNDS = 40 };
    SCOPED struct contents made = contents_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    random_trace_grow(made.trace, made.events, random, 1);
    const struct event first = *event_at(&made, 0);
    for (uint64_t number = 0; number < (uint64_t)BLOCKS * ROUNDS; number++) {
        bool frees = number / BLOCKS % 2;
        uint64_t block = number % BLOCKS;
        struct event event = {
            .time_ns = first.time_ns + number * 7 * 1002 / 100,
            .process = first.process,
            .thread = first.thread,
            .kind = frees ? EVENT_FREE : EVENT_ALLOC,
            .block = {(1 + block * block * block % 100003 + block * 100003) * 32, frees ? 0 : 24,
                      0},
        };
        g_array_append_val(made.events, event);
    }
    random_trace_finish(made.trace, random);
    g_autoptr(GByteArray) file = save(&made);
    SCOPED struct contents read = read_bytes(file->data, file->len);
    assert_same(&made, &read);
    assert_in_range(file->len, 0, made.events->len / 5);
}

/* Each block is freed so much later that the predictions have wrapped round or restarted. */
static struct event long_run_event(uint64_t number)
{
    enum { LIVE = 1500000 };
    bool frees = number % 2;
    uint64_t block = number / 2 - (frees && number % 6 == 1 ? LIVE : 0);
    return (struct event){
        .time_ns = number * 7,
        .kind = frees ? EVENT_FREE : EVENT_ALLOC,
        .block = {block * 48, frees ? 0 : 40, 0},
    };
}

static void a_long_run_survives_restarts(G_GNUC_UNUSED void **state)
{
    enum { BATCH = 1000, TOTAL = 17000 * BATCH };
    SCOPED struct contents made = contents_new();
    trace_add_thread(made.trace, trace_add_process(made.trace)->id, 1);
    int fd = memfd_create("trace", 0);
    struct trace_writer *writer = trace_writer_open(fd, made.trace);
    struct event events[BATCH];
    for (uint64_t number = 0; number < TOTAL;) {
        for (size_t i = 0; i < BATCH; i++)
            events[i] = long_run_event(number++);
        trace_writer_add(writer, events, BATCH);
    }
    trace_writer_close(writer);

    lseek(fd, 0, SEEK_SET);
    SCOPED struct contents read = contents_new();
    struct source *source = trace_reader_open(read.trace, fd, "it", NULL);
    uint64_t matched = 0;
    while (!source->ended) {
        size_t count = source->operations->read(source, events, BATCH);
        for (size_t i = 0; i < count; i++) {
            struct event expected = long_run_event(matched);
            matched += events[i].time_ns == expected.time_ns && events[i].kind == expected.kind &&
                       memcmp(events[i].words, expected.words, sizeof expected.words) == 0;
        }
    }
    source->operations->close(source);
    assert_int_equal(matched, TOTAL);
}

enum { FLUSHES = 3, EACH = 8 };

static void a_file_cut_anywhere_gives_its_intact_part(G_GNUC_UNUSED void **state)
{
    SCOPED struct contents made = contents_new();
    g_autoptr(GByteArray) file = record(&made, 5, FLUSHES, EACH);
    unsigned most = 0;
    for (size_t size = 0; size < file->len; size++) {
        SCOPED struct contents read = read_bytes(file->data, size);
        assert_says(&read, size ? "cut short" : "is empty");
        assert_int_equal(read.trace->damaged, size >= FILE_HEADER_SIZE);
        assert_events_begin(&made, &read);
        assert_in_range(read.events->len, most, most + EACH);
        most = read.events->len;
        for (uint32_t id = 0; id < read.trace->processes->len && most < FLUSHES * EACH; id++)
            assert_int_equal(trace_process(read.trace, id)->end, END_UNKNOWN);
    }
    assert_int_equal(most, FLUSHES * EACH);
}

static void damage_anywhere_is_reported_and_never_delivered(G_GNUC_UNUSED void **state)
{
    SCOPED struct contents made = contents_new();
    g_autoptr(GByteArray) file = record(&made, 6, FLUSHES, EACH);
    for (size_t at = 0; at < file->len; at++) {
        file->data[at] ^= 1 << at % 8;
        SCOPED struct contents read = read_bytes(file->data, file->len);
        file->data[at] ^= 1 << at % 8;
        assert_says(&read, at < MAGIC_SIZE ? "is not a .trace" : "damaged");
        assert_int_equal(read.trace->damaged, at >= FILE_HEADER_SIZE);
        assert_events_begin(&made, &read);
        if (read.events->len == EACH)
            assert_says(&read, "the last 16 are missing");
    }
}

static void a_newer_file_is_refused(G_GNUC_UNUSED void **state)
{
    uint8_t header[FILE_HEADER_SIZE];
    file_header_store(header);
    header[MAGIC_SIZE] = TRACE_FILE_VERSION + 1;
    uint32_t checksum = GUINT32_TO_LE(checksum_of(header, sizeof header - sizeof checksum));
    memcpy(header + sizeof header - sizeof checksum, &checksum, sizeof checksum);
    SCOPED struct contents read = read_bytes(header, sizeof header);
    assert_non_null(read.error);
    assert_says(&read, "version 3 and needs a newer tracereader");
}

static void undefined_ids_and_backward_times_end_the_stream(G_GNUC_UNUSED void **state)
{
    const struct event bad[] = {
        {.time_ns = 9, .thread = 1},
        {.time_ns = 9, .process = 1},
        {.time_ns = 9, .stack = 1},
        {.time_ns = 9, .kind = EVENT_MODULE_LOAD},
        {.time_ns = 9, .kind = EVENT_MODE, .mode = {200}},
        {.time_ns = 9, .kind = EVENT_BEGIN},
        {.time_ns = 7},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        SCOPED struct contents made = contents_new();
        trace_add_thread(made.trace, trace_add_process(made.trace)->id, 1);
        struct event events[] = {{.time_ns = 8}, bad[i]};
        g_array_append_vals(made.events, events, 2);
        g_autoptr(GByteArray) file = save(&made);
        SCOPED struct contents read = read_bytes(file->data, file->len);
        assert_int_equal(read.events->len, 1);
        assert_says(&read, "an event is invalid");
    }
}

static void stacks_are_read_up_to_the_depth_limit(G_GNUC_UNUSED void **state)
{
    SCOPED struct contents made = contents_new();
    uint32_t frame = trace_intern_frame(made.trace, FRAME_RETURN, NO_ID, 1);
    for (uint32_t stack = NO_STACK; stack <= MAX_STACK_DEPTH;)
        stack = call_tree_append(&made.trace->stacks, stack, frame);
    g_autoptr(GByteArray) file = save(&made);
    SCOPED struct contents read = read_bytes(file->data, file->len);
    assert_int_equal(read.trace->stacks.count, MAX_STACK_DEPTH + 1);
    assert_says(&read, "past the limits on depth");
}

/* Reads a file that has just this chunk, and clears it. */
static struct contents read_chunk(struct chunk *chunk)
{
    struct byte_buffer file = {0};
    uint8_t header[FILE_HEADER_SIZE];
    file_header_store(header);
    buffer_add_bytes(&file, header, sizeof header);
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    chunk_pack(chunk, compressor, &file);
    chunk_pack(&(struct chunk){.header = {.kind = CHUNK_END, .sequence = 1}}, compressor, &file);
    ZSTD_freeCCtx(compressor);
    chunk_clear(chunk);
    struct contents read = read_bytes(file.start, buffer_size(&file));
    buffer_clear(&file);
    return read;
}

static void an_oversized_chunk_is_refused(G_GNUC_UNUSED void **state)
{
    struct chunk chunk = {.header.kind = CHUNK_EVENTS};
    g_autofree char *zeros = g_malloc0(MAX_CHUNK_BYTES + 1);
    buffer_add_bytes(&chunk.sections[SECTION_OPERATIONS], zeros, MAX_CHUNK_BYTES + 1);
    SCOPED struct contents read = read_chunk(&chunk);
    assert_says(&read, "more than the limit");
}

static void later_records_and_fields_are_skipped(G_GNUC_UNUSED void **state)
{
    struct chunk chunk = {.header.kind = CHUNK_TABLES};
    struct byte_buffer fields = {0};
    field_add_text(&fields, "from a later version");
    record_add(&chunk.sections[SECTION_RECORDS], 99, &fields);
    field_add_text(&fields, "a known note");
    buffer_add_number(&fields, 12345);
    record_add(&chunk.sections[SECTION_RECORDS], RECORD_NOTE, &fields);
    buffer_clear(&fields);
    SCOPED struct contents read = read_chunk(&chunk);
    assert_false(read.trace->damaged);
    assert_says(&read, "a known note");
}

static void later_kinds_of_event_are_skipped(G_GNUC_UNUSED void **state)
{
    SCOPED struct contents made = contents_new();
    trace_add_thread(made.trace, trace_add_process(made.trace)->id, 1);
    struct event events[] = {{.kind = 200}, {.kind = EVENT_RSS}};
    g_array_append_vals(made.events, events, 2);
    g_autoptr(GByteArray) file = save(&made);
    SCOPED struct contents read = read_bytes(file->data, file->len);
    assert_int_equal(read.events->len, 1);
    assert_int_equal(event_at(&read, 0)->kind, EVENT_RSS);
    assert_false(read.trace->damaged);
    assert_says(&read, "newer tracereader");
}

static void a_failed_write_is_reported(G_GNUC_UNUSED void **state)
{
    SCOPED struct contents made = contents_new();
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    struct output_result result = trace_writer_close(trace_writer_open(ends[1], made.trace));
    close(ends[1]);
    assert_int_equal(result.error, EPIPE);
    assert_int_equal(result.bytes, 0);
}

static char *digest_of(const struct contents *contents)
{
    g_autofree char *tables = describe_tables(contents->trace);
    g_autoptr(GString) text = g_string_new(tables);
    for (unsigned i = 0; i < contents->events->len; i++) {
        g_autofree char *event = describe_event(contents->trace, event_at(contents, i));
        g_string_append(text, event);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA1, text->str, -1);
}

static void assert_reads_as_ever(const char *path, const char *known_digest)
{
    SCOPED struct contents read = read_descriptor(open(path, O_RDONLY));
    assert_null(read.error);
    assert_false(read.trace->damaged);
    assert_int_equal(read.events->len, 1800);
    g_autofree char *digest = digest_of(&read);
    assert_string_equal(digest, known_digest);
}

/* Files outlive releases: if this fails, the change needs a new format version. The first digest is
 * that of the random trace from which the file was written, and the second file was saved from it.
 */
static void released_files_read_as_they_always_did(G_GNUC_UNUSED void **state)
{
    assert_reads_as_ever(FIXTURES "/version-1.trace", "8fed0e56fc3bf5e2dd514bd9630525a138c41209");
    assert_reads_as_ever(FIXTURES "/version-2.trace", "686777bd3217c5515ca393cc6d6201f2605fc662");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_written_is_read_back),
        cmocka_unit_test(a_pipe_reads_as_a_file_does),
        cmocka_unit_test(a_long_run_survives_restarts),
        cmocka_unit_test(reuse_in_order_and_a_steady_clock_take_little_room),
        cmocka_unit_test(a_file_cut_anywhere_gives_its_intact_part),
        cmocka_unit_test(damage_anywhere_is_reported_and_never_delivered),
        cmocka_unit_test(a_newer_file_is_refused),
        cmocka_unit_test(undefined_ids_and_backward_times_end_the_stream),
        cmocka_unit_test(stacks_are_read_up_to_the_depth_limit),
        cmocka_unit_test(an_oversized_chunk_is_refused),
        cmocka_unit_test(later_records_and_fields_are_skipped),
        cmocka_unit_test(later_kinds_of_event_are_skipped),
        cmocka_unit_test(a_failed_write_is_reported),
        cmocka_unit_test(released_files_read_as_they_always_did),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
