/* mirage-profile's layout of CTF, for mirage-trace-viewer: tasks, counters and collections.
 *
 * It has one thread of control, so the events of all threads are merged, with a switch wherever
 * another task acts. The viewer opens the stream's file, and Babeltrace the folder. */

#include "reader/analyses/latency/collector_times.h"
#include "reader/exports/ctf/record.h"
#include "reader/exports/export.h"

#define STREAM_FILE "trace.ctf"
#define METADATA_FILE "metadata"
#define PACKET_START \
    "\xc1\x1f\xfc\xc1\x05\x88\x3b\x8d\x52\x1a\x48\x7b\xb3\x97\x45\x6a\xb1\x50\x68\x0c"

#define NO_TASK UINT64_MAX
#define FIRST_SPARE_ID (UINT64_C(1) << 60)

enum { PACKET_HEAD_BYTES = 30, PACKET_BYTES = 1 << 20 };

enum operation {
    CREATES,
    READ,
    FULFILLS,
    FAILS,
    BECOMES,
    LABEL,
    INCREASE,
    SWITCH,
    GC,
    SIGNAL,
    TRY_READ,
    COUNTER,
    OPERATION_COUNT
};

/* Each but `gc` begins with the task that acts. */
static const struct {
    const char *name, *fields;
} operations[OPERATION_COUNT] = {
    [CREATES] = {"creates", "s64 child; enum kind thread_type;"},
    [READ] = {"read", "s64 source;"},
    [FULFILLS] = {"fulfills", "s64 resolvee;"},
    [FAILS] = {"fails", "s64 resolvee; string exn;"},
    [BECOMES] = {"becomes", "s64 sleeper;"},
    [LABEL] = {"label", "string label;"},
    [INCREASE] = {"increase", "s64 amount; string counter;"},
    [SWITCH] = {"switch", ""},
    [GC] = {"gc", "u64 duration_ns;"},
    [SIGNAL] = {"signal", "s64 source;"},
    [TRY_READ] = {"try_read", "s64 source;"},
    [COUNTER] = {"counter", "s64 value; string counter;"},
};

/* By their numbers. Any other kind is a Task. */
static const char *const kinds[] = {
    "Wait",   "Task",          "Bind",      "Try",        "Choose",     "Pick",
    "Join",   "Map",           "Condition", "On_success", "On_failure", "On_termination",
    "On_any", "Ignore_result", "Async",     "Promise",    "Semaphore",  "Switch",
};

enum { KIND_TASK = 1 };

struct mirage {
    const struct trace *trace;
    struct collector_times *collector;
    const struct output_folder *folder;
    GError **error;
    GString *packet; /* its events */
    uint64_t packet_count;
    uint64_t time_ns;
    uint64_t running;

    GHashTable *ids;      /* the file's id by "PROCESS TASK", for those that it has named */
    GHashTable *used_ids; /* the set of those */
    GHashTable *counters; /* int64_t: the last value written, by name */
    uint64_t spare_ids;
};

/* Packets. */

static void close_packet(struct mirage *file)
{
    g_autoptr(GString) whole = g_string_new_len(PACKET_START, sizeof PACKET_START - 1);
    uint64_t bits = 8 * (PACKET_HEAD_BYTES + file->packet->len);
    ctf_append_number(whole, bits, 4);
    ctf_append_number(whole, file->packet_count++, 2);
    ctf_append_number(whole, bits, 4);
    g_string_append_len(whole, file->packet->str, (gssize)file->packet->len);
    output_folder_append(file->folder, STREAM_FILE, whole->str, whole->len, file->error);
    g_string_truncate(file->packet, 0);
}

static void put_number(struct mirage *file, uint64_t number)
{
    ctf_append_number(file->packet, number, sizeof number);
}

static void put_text(struct mirage *file, const char *raw)
{
    g_autofree char *valid = g_utf8_make_valid(raw ? raw : "", -1);
    g_string_append_len(file->packet, valid, (gssize)strlen(valid) + 1);
}

static void put_event(struct mirage *file, enum operation operation, uint64_t first_field)
{
    if (file->packet->len >= PACKET_BYTES)
        close_packet(file);
    put_number(file, file->time_ns);
    g_string_append_c(file->packet, (char)operation);
    put_number(file, first_field);
}

static void switch_to(struct mirage *file, uint64_t task)
{
    if (file->running != task)
        put_event(file, SWITCH, task);
    file->running = task;
}

static void put_label(struct mirage *file, uint64_t task, const char *raw)
{
    if (!raw || !*raw)
        return;
    put_event(file, LABEL, task);
    put_text(file, raw);
}

/* Tasks. */

/* The program's own number, unless another task has had that: the viewer refuses a second
 * creation. Its integers have 63 bits. */
static uint64_t id_of(struct mirage *file, uint32_t process, uint64_t task, bool is_new)
{
    if (!task)
        return NO_TASK;
    g_autofree char *key = g_strdup_printf("%u %" G_GUINT64_FORMAT, process, task);
    uint64_t id = is_new ? 0 : GPOINTER_TO_SIZE(g_hash_table_lookup(file->ids, key));
    if (id)
        return id;
    bool is_free =
        task < FIRST_SPARE_ID && g_hash_table_add(file->used_ids, GSIZE_TO_POINTER(task));
    id = is_free ? task : FIRST_SPARE_ID + file->spare_ids++;
    g_hash_table_insert(file->ids, g_steal_pointer(&key), GSIZE_TO_POINTER(id));
    return id;
}

static void put_creation(struct mirage *file, const struct event *event, uint64_t parent)
{
    const char *kind = trace_name(file->trace, event->name_id)->text;
    uint64_t child = id_of(file, event->process, event->task.id, true);
    size_t number = 0;
    while (number < G_N_ELEMENTS(kinds) && g_ascii_strcasecmp(kind, kinds[number]) != 0)
        number++;
    bool is_known = number < G_N_ELEMENTS(kinds);
    put_event(file, CREATES, parent);
    put_number(file, child);
    g_string_append_c(file->packet, (char)(is_known ? number : KIND_TASK));
    put_label(file, child, is_known ? NULL : kind);
    put_label(file, child, payload_text(event->payload));
}

static void put_relation(struct mirage *file, const struct event *event, uint64_t actor)
{
    static const uint8_t of_kind[EVENT_KIND_COUNT] = {
        [EVENT_TASK_WAIT] = TRY_READ,
        [EVENT_TASK_READ] = READ,
        [EVENT_TASK_RESOLVE] = FULFILLS,
        [EVENT_TASK_FAIL] = FAILS,
    };
    uint64_t task = id_of(file, event->process, event->task.id, false);
    if (event->kind == EVENT_TASK_SHOULD_RESOLVE) {
        put_label(file, task, "__should_resolve");
    } else if (event->kind == EVENT_TASK_SIGNAL) {
        put_event(file, SIGNAL, task);
        put_number(file, actor);
        file->running = task; /* as the viewer takes it */
        switch_to(file, actor);
    } else if (of_kind[event->kind]) {
        put_event(file, of_kind[event->kind], actor);
        put_number(file, task);
    }
    if (event->kind == EVENT_TASK_FAIL)
        put_text(file, payload_text(event->payload));
}

/* The viewer adds increases up from zero, so one is written only where that gives the value. */
static void put_counter(struct mirage *file, const struct event *event, uint64_t actor)
{
    const char *text = trace_name(file->trace, event->name_id)->text;
    int32_t pid = trace_process(file->trace, event->process)->pid;
    char *name = pid == trace_process(file->trace, 0)->pid ? g_strdup(text)
                                                           : g_strdup_printf("%s#%d", text, pid);
    uint64_t value = (uint64_t)event->counter.value;
    uint64_t added = (uint64_t)event->counter.added;
    bool increases = event->flags & EVENT_ADDED &&
                     GPOINTER_TO_SIZE(g_hash_table_lookup(file->counters, name)) + added == value;
    put_event(file, increases ? INCREASE : COUNTER, actor);
    put_number(file, increases ? added : value);
    put_text(file, name);
    g_hash_table_insert(file->counters, name, GSIZE_TO_POINTER(value));
}

static void take_step(void *state, const struct step *step)
{
    struct mirage *file = state;
    const struct event *event = step->event;
    if (!(step->flags & STEP_SHOWN) || !event_is_user_event(event) ||
        event_is(event, OF_SPAN | OF_NAMED_HEAP))
        return;
    file->time_ns = MAX(file->time_ns, event->time_ns);
    uint64_t task = event->kind == EVENT_TASK_SWITCH ? event->task.id : step->task;
    uint64_t actor = id_of(file, event->process, event->kind == EVENT_SLEEP ? 0 : task, false);
    switch_to(file, actor);
    if (event->kind == EVENT_TASK_CREATE && event->task.id)
        put_creation(file, event, actor);
    else if (event_is_of_task(event))
        put_relation(file, event, actor);
    else if (event->kind == EVENT_COUNTER)
        put_counter(file, event, actor);
    else if (event->kind == EVENT_LABEL)
        put_label(file, actor, payload_text(event->payload));
    else if (event->kind == EVENT_INSTANT)
        put_label(file, actor, trace_name(file->trace, event->name_id)->text);
}

/* A collection is written at its end. */
static void take_span(void *state, struct span *span)
{
    struct mirage *file = state;
    if (!span->shown || span->cut != SPAN_WHOLE || !collector_times_is_pause(file->collector, span))
        return;
    file->time_ns = MAX(file->time_ns, span->end_ns);
    put_event(file, GC, span->end_ns - span->begin_ns);
}

/* The folder. */

static GString *metadata_new(void)
{
    GString *text = g_string_new("/* CTF 1.8 */\n");
    for (unsigned bits = 8; bits <= 64; bits *= 2)
        g_string_append_printf(text, "typealias integer { size = %u; align = 8; } := u%u;\n", bits,
                               bits);
    g_string_append(text, "typealias integer { size = 64; align = 8; signed = true; } := s64;\n"
                          "trace {\n"
                          "    major = 1; minor = 8; byte_order = le;\n"
                          "    uuid = \"05883b8d-521a-487b-b397-456ab150680c\";\n"
                          "    packet.header := struct { u32 magic; u8 uuid[16]; };\n"
                          "};\n"
                          "stream {\n"
                          "    packet.context := struct {\n"
                          "        u32 packet_size; u16 stream_packet_count; u32 content_size;\n"
                          "    };\n"
                          "    event.header := struct { u64 timestamp; u8 id; };\n"
                          "};\n"
                          "enum kind : u8 {");
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        g_string_append_printf(text, " %s,", kinds[i]);
    g_string_append(text, " };\n");
    for (unsigned id = 0; id < OPERATION_COUNT; id++)
        g_string_append_printf(
            text, "event { name = \"%s\"; id = %u; %sfields := struct { %s }; };\n",
            operations[id].name, id, id == GC ? "" : "context := struct { s64 thread; }; ",
            operations[id].fields);
    return text;
}

static bool write_mirage(struct export_job *job, GError **error)
{
    struct owner *owner = stream_owner(job->stream);
    struct mirage file = {
        .trace = job->trace,
        .collector = collector_times_new(job->stream),
        .folder = job->folder,
        .error = error,
        .packet = g_string_new(NULL),
        .running = NO_TASK,
        .ids = owned_table(owner, g_str_hash, g_str_equal, g_free, NULL),
        .used_ids = owned_table(owner, NULL, NULL, NULL, NULL),
        .counters = owned_table(owner, g_str_hash, g_str_equal, g_free, NULL),
    };
    stream_follow_spans(job->stream, &(struct span_observer){.end = take_span,
                                                             .step = take_step,
                                                             .needs_only_spans = true,
                                                             .state = &file});
    export_read(job);
    if (!file.packet->len) {
        trace_note(job->trace,
                   "this trace has no tasks, counters or collections, which are all that "
                   "this format holds; --format ctf has every event");
        put_event(&file, SWITCH, NO_TASK); /* the viewer refuses a file without events */
    }
    close_packet(&file);
    g_string_free(file.packet, true);
    g_autoptr(GString) metadata = metadata_new();
    output_folder_append(job->folder, METADATA_FILE, metadata->str, metadata->len, error);
    return !*error;
}

static bool is_mirage_file(const char *name)
{
    return g_str_equal(name, METADATA_FILE) || g_str_equal(name, STREAM_FILE);
}

const struct export_format mirage_format = {
    .name = "mirage",
    .summary = "Tasks, counters and collections, as a folder for mirage-trace-viewer",
    .options = EXPORT_TAKES_FOLLOW,
    .binary = true,
    .owns_file = is_mirage_file,
    .write = write_mirage,
};
