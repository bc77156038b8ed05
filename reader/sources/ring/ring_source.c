#include "reader/sources/ring/ring_source.h"

#include <string.h>
#include <unistd.h>

#include "reader/recorder/capture.h"
#include "reader/sources/ring/image.h"
#include "ringbuf/system/clock.h"

enum {
    SHORTEST_SLEEP_US = 1000,
    LONGEST_SLEEP_US = 16000,
    /* A round with fewer events than this has caught up, and the next can wait. */
    BUSY_ROUND_EVENTS = 20000,
    HEARTBEAT_INTERVAL_NS = 10000000,
};

struct ring_source {
    struct source source;
    struct ring_source_options options;
    char *watch_folder;
    struct catalog *catalog;
    guint entries_seen, problems_seen;
    struct expected_children *offspring;

    GQueue unopened; /* struct ring_entry, oldest first; ended rings wait for their turn */
    guint unopened_live;
    GPtrArray *payloads;   /* of the events that were read last */
    GHashTable *processes; /* struct ring_entry -> its process's id plus one */
    GPtrArray *images;     /* the open ones */
    struct queue by_time;  /* those that have an event to give */

    bool in_round, last_round, stopping, child_ended;
    bool may_end;      /* nothing was running or new when this round began */
    uint64_t round_ns; /* this round delivers events up to here */
    uint64_t round_events, heartbeat_ns, last_event_ns;
    unsigned sleep_us;
};

static struct ring_source *ring_source_of(struct source *source)
{
    return (struct ring_source *)source;
}

static void note_problem(struct ring_source *rings, const char *problem)
{
    rings->source.trace->damaged = true;
    trace_note(rings->source.trace, "%s", problem);
}

static void enqueue(struct ring_source *rings, struct image *image)
{
    if (image_fill(image))
        queue_push(&rings->by_time, image->events[image->taken].time_ns, image);
}

/* A missing child is noticed from its parent's events; this is for the other direction. */
static void check_for_lost_parent(struct ring_source *rings, const struct ring_entry *entry)
{
    if (entry->had_parent_ring && !entry->parent && catalog_has_folder(rings->catalog) &&
        !rings->options.root_was_chosen)
        note_problem(rings, "the ring of a parent process has been removed, so part of its tree "
                            "is missing");
}

static void open_image(struct ring_source *rings, const struct ring_entry *entry)
{
    g_autoptr(GError) error = NULL;
    struct ring_file *file = ring_file_open(entry->path, rings->options.recorder, NULL, &error);
    if (!file) {
        note_problem(rings, error->message);
        return;
    }
    check_for_lost_parent(rings, entry);
    uint32_t parent = GPOINTER_TO_UINT(g_hash_table_lookup(rings->processes, entry->parent)) - 1;
    struct image *image = image_open(rings->source.trace, entry, file, parent, rings->offspring,
                                     rings->options.recorder);
    g_hash_table_insert(rings->processes, (void *)entry, GUINT_TO_POINTER(image->process->id + 1));
    g_ptr_array_add(rings->images, image);
    if (rings->options.window)
        window_admit(rings->options.window, image);
    if (!image->finished)
        image_begin_round(image);
    enqueue(rings, image);
}

static void close_image(struct ring_source *rings, struct image *image)
{
    rings->source.bytes_read += image->entry->bytes_on_disk - image->bytes_reported;
    if (rings->options.remove_when_read)
        unlink(image->entry->path);
    if (rings->options.window)
        window_dismiss(rings->options.window, image->entry);
    g_ptr_array_remove_fast(rings->images, image);
}

/* Reading its own ring would give the reader no end of events. */
static bool is_readers_own(const struct ring_entry *entry)
{
    return entry->identity.process.pid == getpid() && entry->end == END_RUNNING;
}

static void take_in_new_rings(struct ring_source *rings)
{
    if (rings->watch_folder)
        catalog_add_folder(rings->catalog, rings->watch_folder, NULL);
    const GPtrArray *entries = catalog_entries(rings->catalog);
    for (; rings->entries_seen < entries->len; rings->entries_seen++) {
        struct ring_entry *entry = g_ptr_array_index(entries, rings->entries_seen);
        if (rings->options.root && !ring_entry_descends_from(entry, rings->options.root))
            continue;
        if (rings->options.window && !window_includes(rings->options.window, entry))
            continue;
        if (is_readers_own(entry) && !rings->options.takes_own_ring) {
            expected_children_note_pid(rings->offspring, getpid());
            continue;
        }
        g_queue_push_tail(&rings->unopened, entry);
        rings->unopened_live += entry->end == END_RUNNING;
        if (!rings->options.follow)
            rings->source.bytes_in_all += entry->bytes_on_disk;
    }

    /* With a root, a ring that cannot be read shows as a missing child if it belongs to the tree.
     */
    const GPtrArray *problems = catalog_problems(rings->catalog);
    for (; !rings->options.root && rings->problems_seen < problems->len; rings->problems_seen++)
        note_problem(rings, g_ptr_array_index(problems, rings->problems_seen));
}

static bool awaits_child(const struct ring_source *rings)
{
    return rings->options.await_child && !rings->child_ended;
}

static void begin_round(struct ring_source *rings)
{
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    rings->stopping |= rings->options.window && window_is_over(rings->options.window);
    rings->last_round = !rings->options.follow || rings->stopping;
    rings->may_end = !awaits_child(rings);
    rings->round_ns = rings->last_round ? UINT64_MAX : now;
    rings->round_events = 0;
    rings->in_round = true;

    guint entries_before = rings->entries_seen;
    take_in_new_rings(rings);
    rings->may_end &= !rings->images->len && rings->entries_seen == entries_before;
    rings->by_time.count = 0;
    for (guint i = 0; i < rings->images->len; i++) {
        struct image *image = g_ptr_array_index(rings->images, i);
        image_sample_rss(image, rings->source.reached_ns);
        if (!image->finished)
            image_begin_round(image);
        enqueue(rings, image);
    }
}

static void close_window(struct ring_source *rings)
{
    window_close(rings->options.window);
    /* A child that was started during the last round is too late to be read, but is not missing. */
    const GPtrArray *entries = catalog_entries(rings->catalog);
    for (guint i = rings->entries_seen; i < entries->len; i++) {
        const struct ring_entry *entry = g_ptr_array_index(entries, i);
        expected_children_note_pid(rings->offspring, entry->identity.process.pid);
    }
}

static void end_source(struct ring_source *rings)
{
    if (rings->options.window)
        close_window(rings);
    expected_children_report_untraced(rings->offspring, catalog_has_folder(rings->catalog));
    rings->source.ended = true;
}

static void end_round(struct ring_source *rings)
{
    rings->in_round = false;
    if (!rings->last_round)
        rings->source.reached_ns = rings->round_ns;
    if (rings->last_round || (rings->may_end && g_queue_is_empty(&rings->unopened) &&
                              !expected_children_may_still_come(rings->offspring)))
        end_source(rings);
}

static void sleep_if_caught_up(struct ring_source *rings)
{
    bool about_to_end =
        rings->stopping || (!rings->images->len && !rings->may_end && !awaits_child(rings));
    if (rings->round_events >= BUSY_ROUND_EVENTS || about_to_end)
        return;
    rings->sleep_us = rings->round_events
                          ? SHORTEST_SLEEP_US
                          : CLAMP(2 * rings->sleep_us, SHORTEST_SLEEP_US, LONGEST_SLEEP_US);
    /* Unlike g_usleep, this ends at a signal, such as that of a child's end. */
    usleep(rings->sleep_us);
}

static void beat(struct ring_source *rings)
{
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    if (now - rings->heartbeat_ns < HEARTBEAT_INTERVAL_NS)
        return;
    rings->heartbeat_ns = now;
    for (guint i = 0; i < rings->images->len; i++) {
        const struct image *image = g_ptr_array_index(rings->images, i);
        if (image->file->live)
            image->file->view.header->recorder_heartbeat = now;
    }
}

/* Opens rings until none that is left can have the next event. */
static uint64_t open_due_images(struct ring_source *rings)
{
    for (const struct ring_entry *entry; (entry = g_queue_peek_head(&rings->unopened));) {
        uint64_t start = entry->identity.start_ns;
        /* A live ring is opened at once, so that all are read up to the same moment. */
        if (rings->by_time.count && rings->by_time.entries[0].key < start && !rings->unopened_live)
            return start;
        rings->unopened_live -= entry->end == END_RUNNING;
        open_image(rings, g_queue_pop_head(&rings->unopened));
        if (rings->options.recorder)
            beat(rings);
    }
    return UINT64_MAX;
}

static void take_rare_event(struct ring_source *rings, const struct event *event)
{
    struct trace *trace = rings->source.trace;
    if (event->kind == EVENT_THREAD_NAME)
        trace_thread(trace, event->thread)->name =
            trace_string(trace, (uint32_t)event->name.string);
    else if (event_is_own(event) && event->payload)
        g_ptr_array_add(rings->payloads, (void *)event->payload);
}

static size_t take_events(struct ring_source *rings, struct image *image, uint64_t until_ns,
                          struct event *events, size_t capacity)
{
    size_t count = 0;
    for (; count < capacity && image->taken < image->count &&
           image->events[image->taken].time_ns <= until_ns;
         count++) {
        struct event *event = &events[count];
        *event = image->events[image->taken++];
        /* An event that was published late keeps its place, and takes the time of that place. */
        event->time_ns = rings->last_event_ns = MAX(event->time_ns, rings->last_event_ns);
        if (G_UNLIKELY(event->kind > EVENT_REALLOC))
            take_rare_event(rings, event);
    }
    return count;
}

static void note_progress(struct ring_source *rings, struct image *image)
{
    uint64_t copied =
        MIN(image->lanes.blocks_copied * RING_BLOCK_SIZE, image->entry->bytes_on_disk);
    rings->source.bytes_read += copied - image->bytes_reported;
    image->bytes_reported = copied;
}

static size_t merge_images(struct ring_source *rings, struct event *events, size_t capacity)
{
    struct queue *queue = &rings->by_time;
    size_t count = 0;
    while (count < capacity) {
        uint64_t next_start = open_due_images(rings);
        if (!queue->count || queue->entries[0].key > rings->round_ns) {
            end_round(rings);
            break;
        }
        struct image *image = queue->entries[0].item;
        uint64_t until = MIN(MIN(next_start, queue_second_key(queue)), rings->round_ns);
        count += take_events(rings, image, until, events + count, capacity - count);
        note_progress(rings, image);
        if (image_fill(image)) {
            queue_replace_first(queue, (struct queued){image->events[image->taken].time_ns, image});
        } else {
            queue_drop_first(queue);
            if (image->finished)
                close_image(rings, image);
        }
    }
    return count;
}

static size_t read_rings(struct source *source, struct event *events, size_t capacity)
{
    struct ring_source *rings = ring_source_of(source);
    if (source->ended)
        return 0;
    g_ptr_array_set_size(rings->payloads, 0);
    if (!rings->in_round) {
        if (rings->round_ns && !rings->options.never_sleeps)
            sleep_if_caught_up(rings);
        begin_round(rings);
    }
    if (rings->options.recorder)
        beat(rings);
    size_t count = merge_images(rings, events, capacity);
    rings->round_events += count;
    return count;
}

static void stop_rings(struct source *source)
{
    ring_source_of(source)->stopping = true;
}

static bool find_end_time(struct source *source, uint64_t *time_ns)
{
    struct ring_source *rings = ring_source_of(source);
    if (rings->options.follow)
        return false;
    take_in_new_rings(rings);
    *time_ns = 0;
    for (const GList *link = rings->unopened.head; link; link = link->next)
        *time_ns = MAX(*time_ns, image_end_time(link->data));
    return true;
}

static void close_rings(struct source *source)
{
    struct ring_source *rings = ring_source_of(source);
    /* Writers need not wait a second to learn that the recorder has gone. */
    for (guint i = 0; rings->options.recorder && !rings->options.window && i < rings->images->len;
         i++) {
        const struct image *image = g_ptr_array_index(rings->images, i);
        image->file->view.header->recorder_heartbeat = 0;
    }
    g_ptr_array_unref(rings->payloads);
    g_clear_pointer(&rings->options.window, window_free);
    g_ptr_array_unref(rings->images);
    queue_clear(&rings->by_time);
    g_queue_clear(&rings->unopened);
    g_hash_table_unref(rings->processes);
    expected_children_free(rings->offspring);
    catalog_free(rings->catalog);
    g_free(rings->watch_folder);
    g_free(rings);
}

struct source *ring_source_open(struct trace *trace, struct catalog *catalog,
                                const struct ring_source_options *options)
{
    static const struct source_operations operations = {
        .read = read_rings,
        .stop = stop_rings,
        .find_end_time = find_end_time,
        .close = close_rings,
    };
    struct ring_source *rings = g_new0(struct ring_source, 1);
    rings->source = (struct source){.operations = &operations, .trace = trace};
    rings->options = *options;
    rings->watch_folder = options->follow ? g_strdup(options->watch_folder) : NULL;
    rings->catalog = catalog;
    rings->offspring = expected_children_new(trace);
    rings->processes = g_hash_table_new(NULL, NULL);
    rings->payloads = g_ptr_array_new_with_free_func(g_free);
    rings->images = g_ptr_array_new_with_free_func((GDestroyNotify)image_close);
    return &rings->source;
}

void ring_source_child_ended(struct source *source, int pid, int wait_status)
{
    struct ring_source *rings = ring_source_of(source);
    expected_children_note_wait_status(rings->offspring, pid, wait_status);
    rings->child_ended = true;
    rings->sleep_us = 0;
}
