#include "reader/sources/ring/ring_source.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/sources/ring/go_parents.h"
#include "reader/sources/ring/inspection.h"
#include "reader/sources/ring/pacemaker.h"
#include "ringbuf/format/runtimes.h"
#include "ringbuf/system/clock.h"

enum {
    SHORTEST_SLEEP_US = 1000,
    LONGEST_SLEEP_US = 16000,
    /* A round with fewer events than this has caught up, and the next can wait. */
    BUSY_ROUND_EVENTS = 20000,
    INSPECTION_INTERVAL_NS = 500000,
    LARGEST_CLOCK_ERROR_NS = 1000000000,
};

struct ring_source {
    struct source source;
    struct ring_source_options options;
    struct ring_supervisor *supervisor; /* may be NULL */
    struct ring_intake intake;
    int64_t children_unopened; /* as the headers count them */
    bool lacks_parent;
    struct expected_children *children;
    struct go_parents go_parents;
    uint64_t opened_ns;

    GPtrArray *payloads;  /* of the events that were read last */
    GPtrArray *readers;   /* the open ones */
    struct queue by_time; /* those that have an event to give */

    bool in_round, last_round, stopping, child_ended;
    bool may_end;      /* nothing was running or new when this round began */
    uint64_t round_ns; /* this round delivers events up to here */
    uint64_t round_events, inspected_ns, last_event_ns;
    unsigned sleep_us;
    struct pacemaker pacemaker; /* only a recorder uses it */
    struct rss_probe rss;
    bool has_last_rss;
};

static struct ring_source *ring_source_of(struct source *source)
{
    return (struct ring_source *)source;
}

/* A process that enters another time namespace by setns() takes a leap that its header does not
 * tell of. Following it must not mean waiting for that time to come. */
static void bring_back_from_future(struct ring_reader *reader)
{
    struct event_buffer *buffer = ring_reader_events(reader);
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    if (buffer->timebase.last_ns < now + LARGEST_CLOCK_ERROR_NS)
        return;
    for (size_t i = buffer->taken; i < buffer->count; i++)
        buffer->events[i].time_ns = MIN(buffer->events[i].time_ns, now);
    buffer->timebase.last_ns = now;
    reader->process->end_ns = MIN(reader->process->end_ns, now);
}

static void let_threads_go(const struct ring_source *rings, struct ring_reader *reader)
{
    struct thread_map *threads = &reader->translator.threads;
    if (G_UNLIKELY(threads->leaving->len) && event_buffer_is_empty(threads->events))
        thread_map_let_go(threads, rings->last_event_ns);
}

static bool fill(const struct ring_source *rings, struct ring_reader *reader)
{
    /* An old sample may be a running thread's, whose lane is met only later in the round. */
    if (!reader->merger.samples.samples)
        let_threads_go(rings, reader);
    bool has_events = ring_reader_fill(reader);
    if (!has_events)
        let_threads_go(rings, reader);
    if (rings->options.follow && ring_reader_events(reader)->timebase.last_ns > rings->round_ns)
        bring_back_from_future(reader);
    return has_events;
}

static void enqueue(struct ring_source *rings, struct ring_reader *reader)
{
    if (fill(rings, reader))
        queue_push(&rings->by_time, event_buffer_next(ring_reader_events(reader))->time_ns, reader);
}

static void join_round(struct ring_source *rings, struct ring_reader *reader)
{
    reader->is_last_round = rings->last_round;
    reader->ledger.saves_space = rings->source.is_only_stored;
    if (!reader->finished)
        ring_reader_begin_round(reader);
    if (reader->file->view.header->runtimes & RING_RUNS_GO && rings->intake.catalog->has_folder)
        go_parents_note(&rings->go_parents, reader->process);
    enqueue(rings, reader);
}

static void count_absent(struct ring_source *rings, const struct ring_entry *witness)
{
    rings->source.trace->absent[witness->is_removed_at_end ? ABSENT_NOT_KEPT : ABSENT_REMOVED]++;
}

/* A missing child is noticed from its parent's events; this is for the other direction. Orphans do
 * not tell how many parents they had. */
static void check_for_lost_parent(struct ring_source *rings, const struct ring_entry *entry)
{
    if (!entry->had_parent_ring || entry->parent || !rings->intake.catalog->has_folder ||
        rings->options.root_was_chosen || rings->lacks_parent)
        return;
    rings->lacks_parent = true;
    count_absent(rings, entry);
}

/* The budget, or LIBTRACE_KEEP=0, may remove a ring between its listing and its turn. */
static void give_up_ring(struct ring_source *rings, struct ring_entry *entry, const GError *error)
{
    if (access(entry->path, F_OK) == 0 || errno != ENOENT) {
        ring_intake_note_problem(&rings->intake, error->message);
    } else {
        expected_children_note_entry(rings->children, entry);
        count_absent(rings, entry);
    }
    ring_intake_be_done_with(&rings->intake, entry, false);
}

/* A reader that runs for weeks gives the ids of ended processes to new ones. */
static uint32_t process_read_from(const struct ring_source *rings, const struct ring_entry *entry)
{
    return entry && entry->process != NO_ID &&
                   trace_process(rings->source.trace, entry->process)->pid ==
                       entry->identity.process.pid
               ? entry->process
               : NO_ID;
}

static void inspect(struct ring_source *rings, struct ring_reader *reader)
{
    inspect_ring(rings->options.inspector, reader,
                 rings->options.recorder ? pacemaker_beat_everywhere : NULL, &rings->pacemaker);
}

static void inspect_if_due(struct ring_source *rings, struct ring_reader *reader)
{
    struct ring_inspector *inspector = rings->options.inspector;
    if (!inspector || !inspector->is_due(inspector, reader))
        return;
    inspect(rings, reader);
    /* It is about to end. */
    rings->round_events++;
}

/* A process that waits at its exit is not kept until the round is over. */
static void inspect_due_readers(struct ring_source *rings)
{
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    if (now - rings->inspected_ns < INSPECTION_INTERVAL_NS)
        return;
    rings->inspected_ns = now;
    for (guint i = 0; i < rings->readers->len; i++)
        inspect_if_due(rings, g_ptr_array_index(rings->readers, i));
}

/* Before any reader begins a round, since a child's end must precede what its parent did next. */
static void read_killed(struct ring_source *rings)
{
    for (guint i = 0; i < rings->readers->len; i++)
        ring_reader_read_killed(g_ptr_array_index(rings->readers, i));
}

static void open_reader(struct ring_source *rings, struct ring_entry *entry)
{
    g_assert(entry->process == NO_ID); /* a second reading would count its calls twice */
    g_autoptr(GError) error = NULL;
    struct ring_file *file = ring_file_open(entry->path, rings->options.recorder, NULL, &error);
    if (!file) {
        give_up_ring(rings, entry, error);
        return;
    }
    check_for_lost_parent(rings, entry);
    rings->children_unopened += file->view.checked.children_started;
    rings->children_unopened -= entry != rings->options.root && entry->origin != ORIGIN_EXEC;
    struct ring_reader *reader =
        ring_reader_open(rings->source.trace, entry, file, process_read_from(rings, entry->parent),
                         rings->children, rings->options.recorder);
    entry->process = reader->process->id;
    g_ptr_array_add(rings->readers, reader);
    if (rings->supervisor)
        rings->supervisor->admit(rings->supervisor, reader);
    inspect_if_due(rings, reader);
    if (entry->identity.start_ns > rings->opened_ns)
        reader->seen_alive_ns = entry->identity.start_ns;
    read_killed(rings);
    join_round(rings, reader);
}

static void close_reader(struct ring_source *rings, struct ring_reader *reader)
{
    rings->source.bytes_read += reader->entry->bytes_on_disk - reader->bytes_reported;
    if (rings->options.remove_when_read && !reader->file->is_undecided)
        unlink(reader->entry->path);
    if (rings->supervisor)
        rings->supervisor->dismiss(rings->supervisor, reader->entry);
    ring_intake_be_done_with(&rings->intake, (struct ring_entry *)reader->entry,
                             reader->process->end == END_EXIT &&
                                 !reader->file->view.header->children_started);
    g_ptr_array_remove_fast(rings->readers, reader);
}

static bool awaits_child(const struct ring_source *rings)
{
    return rings->options.await_child && !rings->child_ended;
}

static void probe_rss(struct ring_source *rings, uint64_t time_ns, bool is_last)
{
    struct ring_inspector *inspector = rings->options.inspector;
    rss_probe_take(&rings->rss, rings->readers, time_ns);
    if (inspector && inspector->tree_is_due(inspector, rings->readers, &rings->rss, is_last))
        inspect(rings, NULL);
}

static void begin_round(struct ring_source *rings)
{
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    rings->stopping |= rings->supervisor && !rings->supervisor->goes_on(rings->supervisor);
    rings->last_round = !rings->options.follow || rings->stopping;
    rings->may_end = !awaits_child(rings);
    rings->round_ns = rings->last_round ? UINT64_MAX : now;
    rings->round_events = 0;
    rings->in_round = true;

    ring_intake_forget_old(&rings->intake);
    /* Writers wait for a recorder, and the source must not end for want of a look. */
    bool is_urgent = rings->options.recorder || rings->last_round || !rings->readers->len;
    bool has_new = ring_intake_take_new(&rings->intake, is_urgent);
    rings->may_end &= !rings->readers->len && !has_new;
    rings->by_time.count = 0;
    if (now >= rings->rss.next_ns)
        probe_rss(rings, rings->source.reached_ns, false);
    read_killed(rings);
    for (guint i = 0; i < rings->readers->len; i++)
        join_round(rings, g_ptr_array_index(rings->readers, i));
}

static void end_source(struct ring_source *rings)
{
    if (rings->supervisor)
        rings->supervisor->finish(rings->supervisor);
    ring_intake_note_latecomers(&rings->intake);
    expected_children_report_missing(rings->children);
    go_parents_report(&rings->go_parents, rings->source.trace);
    /* A ring that has wrapped no longer names all of its children. */
    uint64_t *unread = &rings->source.trace->absent[ABSENT_UNREAD];
    uint64_t passed_over = rings->intake.catalog->passed_over;
    *unread = MAX(*unread, MIN(passed_over, (uint64_t)MAX(rings->children_unopened, 0)));
    rings->source.ended = true;
}

/* The time that the last process has waited at its exit is no part of its run. */
static bool has_only_an_exit_left(const struct ring_source *rings)
{
    const struct ring_reader *last = rings->readers->len == 1 ? rings->readers->pdata[0] : NULL;
    return rings->options.recorder && last && last->was_inspected;
}

static void end_round(struct ring_source *rings)
{
    rings->in_round = false;
    if (!rings->last_round && !has_only_an_exit_left(rings))
        rings->source.reached_ns = rings->round_ns;
    if (rings->last_round || (rings->may_end && g_queue_is_empty(&rings->intake.unopened) &&
                              !expected_children_may_still_come(rings->children)))
        end_source(rings);
}

static void sleep_if_caught_up(struct ring_source *rings)
{
    bool about_to_end =
        rings->stopping || (!rings->readers->len && !rings->may_end && !awaits_child(rings));
    if (rings->round_events >= BUSY_ROUND_EVENTS || about_to_end)
        return;
    rings->sleep_us = rings->round_events
                          ? SHORTEST_SLEEP_US
                          : CLAMP(2 * rings->sleep_us, SHORTEST_SLEEP_US, LONGEST_SLEEP_US);
    /* Unlike g_usleep, this ends at a signal, such as that of a child's end. */
    if (rings->options.inspector)
        rings->options.inspector->sleep(rings->options.inspector, rings->sleep_us);
    else
        usleep(rings->sleep_us);
}

/* Opens rings until none that is left can have the next event. */
static uint64_t open_due_readers(struct ring_source *rings)
{
    for (const struct ring_entry *entry; (entry = g_queue_peek_head(&rings->intake.unopened));) {
        uint64_t start = entry->identity.start_ns;
        /* A live ring is opened at once, so that all are read up to the same moment. */
        if (rings->by_time.count && rings->by_time.entries[0].key < start &&
            !rings->intake.unopened_live)
            return start;
        rings->intake.unopened_live -= entry->end == END_RUNNING;
        open_reader(rings, g_queue_pop_head(&rings->intake.unopened));
        if (rings->options.recorder)
            pacemaker_beat(&rings->pacemaker);
    }
    return UINT64_MAX;
}

static void take_rare_event(struct ring_source *rings, struct event *event)
{
    struct trace *trace = rings->source.trace;
    if (event->kind == EVENT_THREAD_NAME) {
        event->name.string =
            trace_name_thread(trace, trace_thread(trace, event->thread), event->name.text);
        memset(event->name.text, 0, sizeof event->name.text);
    } else if (event_is_user_event(event) && event->payload) {
        g_ptr_array_add(rings->payloads, (void *)event->payload);
    }
}

static size_t take_events(struct ring_source *rings, struct event_buffer *buffer, uint64_t until_ns,
                          struct event *events, size_t capacity)
{
    size_t count = 0;
    for (; count < capacity && !event_buffer_is_empty(buffer) &&
           event_buffer_next(buffer)->time_ns <= until_ns;
         count++) {
        struct event *event = &events[count];
        *event = buffer->events[buffer->taken++];
        /* An event that was published late keeps its place, and takes the time of that place. */
        event->time_ns = rings->last_event_ns = MAX(event->time_ns, rings->last_event_ns);
        if (G_UNLIKELY(event->kind > EVENT_REALLOC))
            take_rare_event(rings, event);
    }
    return count;
}

static void note_progress(struct ring_source *rings, struct ring_reader *reader)
{
    uint64_t copied =
        MIN(reader->merger.lanes.blocks_copied * RING_BLOCK_SIZE, reader->entry->bytes_on_disk);
    rings->source.bytes_read += copied - reader->bytes_reported;
    reader->bytes_reported = copied;
}

/* After the last events of the processes that live on. False if that gave no more events. */
static bool add_last_rss(struct ring_source *rings)
{
    if (!rings->last_round || rings->has_last_rss)
        return false;
    rings->has_last_rss = true;
    probe_rss(rings, ring_clock_ns(CLOCK_MONOTONIC), true);
    for (guint i = 0; i < rings->readers->len; i++) {
        ring_reader_deliver_findings(g_ptr_array_index(rings->readers, i), G_MAXUINT);
        enqueue(rings, g_ptr_array_index(rings->readers, i));
    }
    return rings->by_time.count != 0;
}

static size_t merge_readers(struct ring_source *rings, struct event *events, size_t capacity)
{
    struct queue *queue = &rings->by_time;
    size_t count = 0;
    while (count < capacity) {
        uint64_t next_start = open_due_readers(rings);
        if (!queue->count || queue->entries[0].key > rings->round_ns) {
            if (add_last_rss(rings))
                continue;
            end_round(rings);
            break;
        }
        struct ring_reader *reader = queue->entries[0].item;
        uint64_t until = MIN(MIN(next_start, queue_second_key(queue)), rings->round_ns);
        count +=
            take_events(rings, ring_reader_events(reader), until, events + count, capacity - count);
        note_progress(rings, reader);
        if (fill(rings, reader)) {
            queue_replace_first(
                queue,
                (struct queued){event_buffer_next(ring_reader_events(reader))->time_ns, reader});
        } else {
            queue_drop_first(queue);
            if (reader->finished)
                close_reader(rings, reader);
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
        rings->inspected_ns = 0;
    }
    if (rings->options.inspector)
        inspect_due_readers(rings);
    if (rings->options.recorder)
        pacemaker_beat(&rings->pacemaker);
    size_t count = merge_readers(rings, events, capacity);
    rings->round_events += count;
    if (!source->ended)
        expected_children_tidy(rings->children, rings->last_event_ns);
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
    ring_intake_take_new(&rings->intake, true);
    *time_ns = 0;
    for (const GList *link = rings->intake.unopened.head; link; link = link->next) {
        uint64_t end_ns = ring_end_time(link->data);
        *time_ns = MAX(*time_ns, end_ns);
    }
    return true;
}

static void close_rings(struct source *source)
{
    struct ring_source *rings = ring_source_of(source);
    if (rings->options.recorder && !rings->supervisor)
        pacemaker_stop(&rings->pacemaker);
    if (rings->options.inspector)
        rings->options.inspector->free(rings->options.inspector);
    g_ptr_array_unref(rings->payloads);
    if (rings->supervisor)
        rings->supervisor->free(rings->supervisor);
    g_ptr_array_unref(rings->readers);
    queue_clear(&rings->by_time);
    expected_children_free(rings->children);
    go_parents_clear(&rings->go_parents);
    ring_intake_clear(&rings->intake);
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
    rings->opened_ns = ring_clock_ns(CLOCK_MONOTONIC);
    rings->supervisor = options->supervisor;
    rings->children = expected_children_new(trace);
    rings->intake = (struct ring_intake){
        .source = &rings->source,
        .options = &rings->options,
        .children = rings->children,
        .catalog = catalog,
        .folder = g_strdup(options->watch_folder),
        .listed_ns = options->follow ? 0 : ring_clock_ns(CLOCK_MONOTONIC),
    };
    if (catalog->has_folder || (options->follow && options->watch_folder))
        expected_children_set_supply(rings->children, catalog->passed_over
                                                          ? SUPPLY_RUNNING_AND_NEWEST
                                                          : SUPPLY_WHOLE_FOLDER);
    rings->payloads = g_ptr_array_new_with_free_func(g_free);
    rings->readers = g_ptr_array_new_with_free_func((GDestroyNotify)ring_reader_close);
    rings->pacemaker = (struct pacemaker){.readers = rings->readers, .intake = &rings->intake};
    return &rings->source;
}

void ring_source_child_ended(struct source *source, int pid, int wait_status, bool was_childless)
{
    struct ring_source *rings = ring_source_of(source);
    expected_children_note_wait_status(rings->children, pid_seen_here(pid), wait_status);
    rings->go_parents.childless_pid = was_childless ? pid : 0;
    rings->child_ended = true;
    rings->sleep_us = 0;
}

const struct process *ring_source_find_running(struct source *source)
{
    const GPtrArray *readers = ring_source_of(source)->readers;
    const struct process *newest = NULL;
    FOR_EACH_POINTER (const struct ring_reader, reader, readers)
        if (reader->file->live && (!newest || reader->process->id > newest->id))
            newest = reader->process;
    return newest;
}
