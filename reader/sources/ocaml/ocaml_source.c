#include "reader/sources/ocaml/ocaml_source.h"

#include <string.h>
#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/base/owner.h"
#include "reader/sources/ocaml/runtime.h"
#include "reader/sources/ring/queue.h"
#include "ringbuf/system/clock.h"

enum {
    /* A busy collector fills a ring of the default size in some tens of milliseconds. */
    REFRESH_INTERVAL_NS = 8000000,
    SLEEP_US = 10000,
};

struct ocaml_source {
    struct source source;
    struct owner *owner;
    struct ocaml_source_options options;
    char *watch_folder;
    GPtrArray *runtimes;
    GHashTable *paths;    /* of the files that need no second look */
    struct queue by_time; /* struct domain, for those that have a message */
    uint64_t refreshed_ns;
    bool stopping, final; /* final: the rings have been looked at for the last time */

    struct source *other; /* or NULL */
    GArray *others;       /* struct event: its latest batch */
    guint others_taken;

    struct ocaml_output output;
    guint output_taken;
    bool finished; /* nothing more will be added to the output */
    uint64_t last_ns;
};

static struct ocaml_source *ocaml_source_of(struct source *source)
{
    return (struct ocaml_source *)source;
}

static struct runtime *runtime_at(const struct ocaml_source *ocaml, guint index)
{
    return g_ptr_array_index(ocaml->runtimes, index);
}

bool ocaml_source_add_file(struct source *source, const char *path, int writer_pid, GError **error)
{
    struct ocaml_source *ocaml = ocaml_source_of(source);
    if (g_hash_table_contains(ocaml->paths, path))
        return true;
    struct runtime *runtime =
        runtime_open(source->trace, path, writer_pid, ocaml->options.numbering, error);
    if (runtime) {
        g_ptr_array_add(ocaml->runtimes, runtime);
        g_hash_table_add(ocaml->paths, g_strdup(path));
    }
    return runtime != NULL;
}

/* A file cannot be read while its program is starting, so only the last attempt counts. */
static void add_folder(struct ocaml_source *ocaml, const char *folder, bool is_last_attempt)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!pid_in_events_name(name))
            continue;
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autoptr(GError) error = NULL;
        if (!ocaml_source_add_file(&ocaml->source, path, 0, &error) && is_last_attempt) {
            ocaml->source.trace->damaged = true;
            trace_note(ocaml->source.trace, "%s", error->message);
        }
    }
}

void ocaml_source_add_folder(struct source *source, const char *folder)
{
    struct ocaml_source *ocaml = ocaml_source_of(source);
    add_folder(ocaml, folder, !ocaml->watch_folder);
}

bool ocaml_source_has_files(const struct source *source)
{
    return ((const struct ocaml_source *)source)->runtimes->len > 0;
}

static void queue_domains(struct ocaml_source *ocaml)
{
    ocaml->by_time.count = 0;
    for (guint i = 0; i < ocaml->runtimes->len; i++) {
        const GPtrArray *domains = runtime_at(ocaml, i)->domains;
        FOR_EACH_POINTER (struct domain, domain, domains) {
            const struct message *next = domain ? domain_ring_peek(&domain->ring) : NULL;
            if (next)
                queue_push(&ocaml->by_time, next->time_ns, domain);
        }
    }
}

/* Only for one that has no messages, and so is not in the queue. */
static void finish_runtime(struct ocaml_source *ocaml, struct runtime *runtime)
{
    runtime_finish(runtime, &ocaml->output);
    if (ocaml->options.remove_when_read) {
        unlink(runtime->file->path);
        g_hash_table_remove(ocaml->paths, runtime->file->path);
    }
    g_ptr_array_remove_fast(ocaml->runtimes, runtime);
}

static bool is_over(const struct runtime *runtime)
{
    return (!runtime->live || runtime->holds_exit) && !runtime_has_messages(runtime);
}

static bool more_may_be_written(const struct ocaml_source *ocaml)
{
    if (!ocaml->options.follow || ocaml->stopping)
        return false;
    if (ocaml->other && !ocaml->other->ended)
        return true;
    for (guint i = 0; i < ocaml->runtimes->len; i++)
        if (runtime_at(ocaml, i)->live && !runtime_at(ocaml, i)->holds_exit)
            return true;
    return false;
}

static void refresh(struct ocaml_source *ocaml)
{
    ocaml->final = !more_may_be_written(ocaml);
    ocaml->refreshed_ns = ring_clock_ns(CLOCK_MONOTONIC);
    if (ocaml->watch_folder)
        add_folder(ocaml, ocaml->watch_folder, ocaml->final);
    for (guint i = ocaml->runtimes->len; i-- > 0;) {
        runtime_refresh(runtime_at(ocaml, i));
        if (is_over(runtime_at(ocaml, i)))
            finish_runtime(ocaml, runtime_at(ocaml, i));
    }
    queue_domains(ocaml);
}

/* Makes sure that the rings have been looked at since `time_ns`, and not long ago. */
static void refresh_past(struct ocaml_source *ocaml, uint64_t time_ns)
{
    if (!ocaml->final &&
        (time_ns > ocaml->refreshed_ns ||
         ring_clock_ns(CLOCK_MONOTONIC) - ocaml->refreshed_ns > REFRESH_INTERVAL_NS))
        refresh(ocaml);
}

static void deliver_first(struct ocaml_source *ocaml)
{
    struct domain *domain = ocaml->by_time.entries[0].item;
    struct runtime *runtime = domain->runtime;
    bool had_waited = runtime->waited_for_numbering;
    domain_deliver(domain, &ocaml->output);
    const struct message *next = domain_ring_peek(&domain->ring);
    if (runtime->waited_for_numbering != had_waited)
        queue_domains(ocaml);
    else if (next)
        queue_replace_first(&ocaml->by_time, (struct queued){next->time_ns, domain});
    else
        queue_drop_first(&ocaml->by_time);
    if (!next && is_over(runtime))
        finish_runtime(ocaml, runtime);
}

/* A killed process seems to end with its last call to malloc, but its collector went on. */
static bool holds_back_end(struct ocaml_source *ocaml, const struct event *end)
{
    struct process *process = trace_process(ocaml->source.trace, end->process);
    for (guint i = 0; i < ocaml->runtimes->len; i++) {
        struct runtime *runtime = runtime_at(ocaml, i);
        if (runtime->process != process)
            continue;
        if (end->kind == EVENT_EXEC) {
            runtime_join(runtime, NULL);
            return false;
        }
        runtime->holds_exit = true;
        runtime->exit = *end;
        runtime_refresh(runtime);
        if (is_over(runtime))
            finish_runtime(ocaml, runtime);
        queue_domains(ocaml);
        return true;
    }
    return false;
}

static void deliver_other(struct ocaml_source *ocaml)
{
    const struct event *event = &g_array_index(ocaml->others, struct event, ocaml->others_taken++);
    bool is_end = event->kind == EVENT_EXEC || event->kind == EVENT_PROCESS_EXIT;
    if (!is_end || !holds_back_end(ocaml, event))
        g_array_append_val(ocaml->output.events, *event);
}

/* Adds about `wanted` events to the output, as far as their order is certain. */
static void merge(struct ocaml_source *ocaml, size_t wanted)
{
    bool other_goes_on = ocaml->other && !ocaml->other->ended;
    uint64_t horizon = MIN(other_goes_on ? ocaml->other->reached_ns : UINT64_MAX,
                           ocaml->final ? UINT64_MAX : ocaml->refreshed_ns);
    while (ocaml->output.events->len < wanted) {
        bool has_other = ocaml->others_taken < ocaml->others->len;
        uint64_t until =
            has_other ? g_array_index(ocaml->others, struct event, ocaml->others_taken).time_ns
                      : horizon;
        if (ocaml->by_time.count && ocaml->by_time.entries[0].key < until) {
            deliver_first(ocaml);
        } else if (has_other) {
            deliver_other(ocaml);
        } else {
            ocaml->finished = horizon == UINT64_MAX;
            if (!ocaml->finished)
                ocaml->source.reached_ns = horizon;
            break;
        }
    }
    while (ocaml->finished && ocaml->runtimes->len)
        finish_runtime(ocaml, runtime_at(ocaml, 0));
}

static size_t read_other(struct ocaml_source *ocaml, struct event *events, size_t capacity)
{
    struct source *other = ocaml->other;
    size_t count = other->operations->read(other, events, capacity);
    ocaml->source.bytes_read = other->bytes_read;
    ocaml->source.bytes_in_all = other->bytes_in_all;
    refresh_past(ocaml, other->ended
                            ? UINT64_MAX
                            : MAX(other->reached_ns, count ? events[count - 1].time_ns : 0));
    return count;
}

static bool has_message_before(const struct ocaml_source *ocaml, uint64_t time_ns)
{
    return ocaml->by_time.count && ocaml->by_time.entries[0].key < time_ns;
}

/* Returns how many of the other source's events can be passed on as they are in `events`. */
static size_t produce(struct ocaml_source *ocaml, struct event *events, size_t capacity)
{
    g_array_set_size(ocaml->output.events, 0);
    g_ptr_array_set_size(ocaml->output.payloads, 0);
    ocaml->output_taken = 0;
    bool has_other = ocaml->others_taken < ocaml->others->len;
    if (!has_other && ocaml->other && !ocaml->other->ended) {
        size_t count = read_other(ocaml, events, capacity);
        if (!ocaml->runtimes->len && !ocaml->output.events->len && !ocaml->other->ended) {
            ocaml->source.reached_ns = ocaml->other->reached_ns;
            return count;
        }
        ocaml->others_taken = 0;
        g_array_set_size(ocaml->others, 0);
        g_array_append_vals(ocaml->others, events, (guint)count);
    } else if (has_other || has_message_before(ocaml, ocaml->refreshed_ns)) {
        refresh_past(ocaml, 0);
    } else {
        if (ocaml->source.reached_ns && !ocaml->options.never_sleeps && more_may_be_written(ocaml))
            usleep(SLEEP_US);
        refresh_past(ocaml, UINT64_MAX);
    }
    merge(ocaml, capacity);
    return 0;
}

static size_t read_events(struct source *source, struct event *events, size_t capacity)
{
    struct ocaml_source *ocaml = ocaml_source_of(source);
    const GArray *output = ocaml->output.events;
    size_t count = 0;
    if (ocaml->output_taken == output->len && !ocaml->finished)
        count = produce(ocaml, events, capacity);
    for (; count < capacity && ocaml->output_taken < output->len; count++)
        events[count] = g_array_index(output, struct event, ocaml->output_taken++);

    /* An event that was published late keeps its place, and takes the time of that place. */
    for (size_t i = 0; i < count; i++)
        events[i].time_ns = ocaml->last_ns = MAX(events[i].time_ns, ocaml->last_ns);
    source->ended = ocaml->finished && ocaml->output_taken == output->len;
    return count;
}

static void stop(struct source *source)
{
    struct ocaml_source *ocaml = ocaml_source_of(source);
    ocaml->stopping = true;
    if (ocaml->other)
        ocaml->other->operations->stop(ocaml->other);
}

static bool find_end_time(struct source *source, uint64_t *time_ns)
{
    struct ocaml_source *ocaml = ocaml_source_of(source);
    *time_ns = 0;
    if (ocaml->options.follow ||
        (ocaml->other && !ocaml->other->operations->find_end_time(ocaml->other, time_ns)))
        return false;
    for (guint i = 0; i < ocaml->runtimes->len; i++) {
        uint64_t end_ns = runtime_end_time(runtime_at(ocaml, i));
        *time_ns = MAX(*time_ns, end_ns);
    }
    return true;
}

static void close_source(struct source *source)
{
    struct ocaml_source *ocaml = ocaml_source_of(source);
    if (ocaml->other)
        ocaml->other->operations->close(ocaml->other);
    queue_clear(&ocaml->by_time);
    owner_free(ocaml->owner);
}

struct source *ocaml_source_new(struct trace *trace, const struct ocaml_source_options *options)
{
    static const struct source_operations operations = {
        .read = read_events,
        .stop = stop,
        .find_end_time = find_end_time,
        .close = close_source,
    };
    struct owner *owner = owner_new();
    struct ocaml_source *ocaml = owned_new(owner, struct ocaml_source);
    *ocaml = (struct ocaml_source){
        .source = {.operations = &operations, .trace = trace},
        .options = *options,
        .owner = owner,
        .watch_folder = own(owner, g_strdup(options->watch_folder), g_free),
        .runtimes = owned_pointers(owner, (GDestroyNotify)runtime_free),
        .paths = owned_table(owner, g_str_hash, g_str_equal, g_free, NULL),
        .others = owned_array(owner, sizeof(struct event)),
        .output = {owned_array(owner, sizeof(struct event)), owned_pointers(owner, g_free)},
    };
    return &ocaml->source;
}

void ocaml_source_merge_with(struct source *source, struct source *other)
{
    ocaml_source_of(source)->other = other;
}
