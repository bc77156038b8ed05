#include "reader/analyses/digest.h"
#include "reader/analyses/stats.h"
#include "reader/base/containers.h"

enum {
    /* A shorter trace is replayed in a few milliseconds. */
    FEWEST_EVENTS = 100000,
    /* The kept events are stored twice, so they must be a small part. */
    SMALLEST_SAVING = 16,
};

/* Writing and reading go through the same functions, so they cannot differ in their order. */
struct figure_cursor {
    GArray *written; /* uint64_t; NULL when reading */
    const uint64_t *at, *end;
    bool invalid;
};

static void pass(struct figure_cursor *cursor, uint64_t *figure)
{
    if (cursor->written)
        g_array_append_val(cursor->written, *figure);
    else if (cursor->at < cursor->end)
        *figure = *cursor->at++;
    else
        cursor->invalid = true;
}

/* For a number that the reader knows too. */
static void pass_known(struct figure_cursor *cursor, uint64_t known)
{
    uint64_t figure = known;
    pass(cursor, &figure);
    cursor->invalid |= figure != known;
}

static void pass_heap(struct figure_cursor *cursor, struct stream *stream, uint32_t process)
{
    struct gauge heap =
        process == NO_ID ? stream_memory(stream).heap : stream_process_memory(stream, process).heap;
    pass(cursor, &heap.peak);
    pass(cursor, &heap.peak_time_ns);
    stream_set_heap(stream, process, heap);
}

static void pass_tally(struct figure_cursor *cursor, struct tally *tally)
{
    const struct trace *trace = stream_trace(tally->stream);
    g_array_set_size(tally->processes, trace->processes->len);
    g_array_set_size(tally->threads, trace->threads->len);
    pass_heap(cursor, tally->stream, NO_ID);
    pass_known(cursor, tally->processes->len);
    for (uint32_t id = 0; id < tally->processes->len; id++) {
        struct process_tally *process = &g_array_index(tally->processes, struct process_tally, id);
        uint64_t *const counts[] = {
            &process->events,          &process->allocations,      &process->frees,
            &process->bytes_allocated, &process->unmatched_frees,  &process->inherited_frees,
            &process->left_over.bytes, &process->left_over.blocks,
        };
        pass_heap(cursor, tally->stream, id);
        for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
            pass(cursor, counts[i]);
        for (size_t i = 0; i < SIZE_CLASS_COUNT; i++)
            pass(cursor, &process->size_classes[i]);
    }
    pass_known(cursor, tally->threads->len);
    FOR_EACH (struct thread_tally, thread, tally->threads) {
        pass(cursor, &thread->allocations);
        pass(cursor, &thread->bytes_allocated);
    }
}

static void pass_timeline(struct figure_cursor *cursor, struct timeline *timeline, uint64_t peak)
{
    g_autoptr(GArray) points = timeline_points(timeline, TIMELINE_CAPACITY);
    pass_known(cursor, points->len);
    FOR_EACH (struct timeline_point, point, points) {
        pass(cursor, &point->highest[MEMORY_HEAP]);
        pass(cursor, &point->last[MEMORY_HEAP]);
        pass(cursor, &point->allocations);
        pass(cursor, &point->frees);
        pass(cursor, &point->bytes_allocated);
        cursor->invalid |= MAX(point->highest[MEMORY_HEAP], point->last[MEMORY_HEAP]) > peak;
    }
    if (!cursor->invalid)
        timeline_set_points(timeline, points);
}

/* Sites are stored a column at a time, and as differences that are mostly 0, to compress well. */
enum site_column {
    STACK_STEP,
    LEAST_SIZE,
    MORE_SIZES,
    BLOCKS, /* and then the bytes beyond the least; again for each further measure */
    SITE_COLUMNS = BLOCKS + 2 * FINAL_MEASURES,
};

static void write_sites(GArray *figures, const struct site_totals *sites)
{
    uint64_t count = site_totals_count(sites);
    g_array_append_val(figures, count);
    unsigned start = figures->len;
    g_array_set_size(figures, (unsigned)(start + count * SITE_COLUMNS));
    uint32_t stack = NO_STACK;
    for (unsigned i = 0; i < count; i++) {
        uint64_t *row = &g_array_index(figures, uint64_t, start + i);
        struct final_site site = site_totals_final_at(sites, i);
        row[STACK_STEP * count] = site.stack - stack;
        row[LEAST_SIZE * count] = site.sizes.least;
        row[MORE_SIZES * count] = site.sizes.after_most - site.sizes.least;
        for (size_t m = 0; m < FINAL_MEASURES; m++) {
            struct amount amount = site.amounts[m];
            row[(BLOCKS + 2 * m) * count] = amount.blocks;
            row[(BLOCKS + 2 * m + 1) * count] = amount.bytes - amount.blocks * site.sizes.least;
        }
        stack = site.stack;
    }
}

static void read_sites(struct figure_cursor *cursor, struct site_totals *sites, uint32_t stacks)
{
    uint64_t count = 0;
    pass(cursor, &count);
    cursor->invalid |= count > stacks || count * SITE_COLUMNS != (size_t)(cursor->end - cursor->at);
    struct final_site site = {.stack = NO_STACK};
    site_totals_forget(sites);
    for (size_t i = 0; i < count && !cursor->invalid; i++) {
        const uint64_t *row = cursor->at + i;
        site.stack += (uint32_t)row[STACK_STEP * count];
        site.sizes.least = (uint32_t)row[LEAST_SIZE * count];
        site.sizes.after_most = site.sizes.least + (uint32_t)row[MORE_SIZES * count];
        for (size_t m = 0; m < FINAL_MEASURES; m++) {
            uint64_t blocks = row[(BLOCKS + 2 * m) * count];
            site.amounts[m] = (struct amount){
                row[(BLOCKS + 2 * m + 1) * count] + blocks * site.sizes.least, blocks};
        }
        cursor->invalid = site.stack >= stacks;
        if (!cursor->invalid)
            site_totals_set_final(sites, &site);
    }
}

void digest_apply(const GArray *figures, struct digested consumers)
{
    struct stream *stream = consumers.tally->stream;
    struct trace *trace = stream_trace(stream);
    const uint64_t *first = (const uint64_t *)figures->data;
    struct figure_cursor cursor = {.at = first, .end = first + figures->len};
    pass_known(&cursor, DIGEST_VERSION);
    pass_tally(&cursor, consumers.tally);
    if (consumers.timeline) {
        pass_timeline(&cursor, consumers.timeline, stream_memory(stream).heap.peak);
        read_sites(&cursor, consumers.sites, trace->stacks.count);
    }
    if (!cursor.invalid)
        return;
    trace_note(trace,
               "the file's digest does not fit its events; 'tracereader save' makes a new one");
    trace->damaged = true;
    for (uint32_t id = 0; id < trace->processes->len; id++)
        trace_process(trace, id)->damaged = true;
}

/* Making one. */

struct digest_maker {
    struct digested consumers;
    struct digest digest;
    GArray *seen_threads; /* bool, by id */
    uint64_t events, events_at_last_kept;
    struct event last;
    bool gave_up;
};

struct digest_maker *digest_maker_new(struct tally *tally)
{
    struct owner *owner = stream_owner(tally->stream);
    struct digest_maker *maker = owned_new(owner, struct digest_maker);
    *maker = (struct digest_maker){
        .consumers = {tally, site_totals_new(tally->stream, SITES_OF_HEAP),
                      timeline_new(tally->stream)},
        .digest = {owned_array(owner, sizeof(struct event)), owned_array(owner, sizeof(uint64_t))},
        .seen_threads = owned_array(owner, sizeof(bool)),
    };
    return maker;
}

/* A call is kept if it is its thread's first event or the trace's last, so that the stream finds
 * the same threads and times. What it counts as is overwritten. */
bool digest_maker_take(struct digest_maker *maker, const struct event *events, size_t count)
{
    g_array_set_size(maker->seen_threads,
                     stream_trace(maker->consumers.tally->stream)->threads->len);
    bool *seen = (bool *)maker->seen_threads->data;
    for (const struct event *event = events; event < events + count; event++) {
        if (G_LIKELY(event_is_heap_call(event) && seen[event->thread]))
            continue;
        maker->gave_up |= event_is(event, USER_EVENT | OF_LEDGER) || event->kind == EVENT_LOST ||
                          event->kind == EVENT_LIVE_SAMPLE ||
                          maker->digest.events->len == MOST_DIGEST_EVENTS - 1;
        if (maker->gave_up)
            break;
        seen[event->thread] = true;
        g_array_append_val(maker->digest.events, *event);
        maker->events_at_last_kept = maker->events + (size_t)(event - events) + 1;
    }
    maker->events += count;
    if (count)
        maker->last = events[count - 1];
    return !maker->gave_up;
}

/* Only single calls tell the story of a double or invalid free. */
static bool may_have_fatal_free(const struct tally *tally)
{
    for (uint32_t id = 0; id < tally->processes->len; id++) {
        const struct process_tally *calls =
            &g_array_index(tally->processes, struct process_tally, id);
        enum process_end end = trace_process(stream_trace(tally->stream), id)->end;
        if ((end == END_SIGNAL || end == END_UNKNOWN) &&
            calls->unmatched_frees + calls->inherited_frees)
            return true;
    }
    return false;
}

/* A digest's sites do not say which process left their blocks. */
static bool counts_only_some_as_alive(const struct tally *tally)
{
    struct stats *stats = stats_new(tally, true);
    bool leaves_out = stats->live.left_out != 0;
    stats_free(stats);
    return leaves_out;
}

const struct digest *digest_maker_finish(struct digest_maker *maker)
{
    struct stream *stream = maker->consumers.tally->stream;
    if (maker->gave_up || may_have_fatal_free(maker->consumers.tally) ||
        stream_trust(stream).gaps & ~(unsigned)GAP_UNTRACED ||
        maker->events < MAX(FEWEST_EVENTS, maker->digest.events->len * SMALLEST_SAVING) ||
        counts_only_some_as_alive(maker->consumers.tally))
        return NULL;
    if (maker->events_at_last_kept != maker->events)
        g_array_append_val(maker->digest.events, maker->last);

    struct figure_cursor cursor = {.written = maker->digest.figures};
    pass_known(&cursor, DIGEST_VERSION);
    pass_tally(&cursor, maker->consumers.tally);
    pass_timeline(&cursor, maker->consumers.timeline, stream_memory(stream).heap.peak);
    write_sites(cursor.written, maker->consumers.sites);
    return &maker->digest;
}
