#include "reader/scan/rss/watch.h"

#include "reader/base/containers.h"
#include "reader/base/order.h"
#include "reader/model/findings.h"
#include "reader/scan/rss/pages.h"
#include "reader/scan/rss/parts.h"
#include "reader/scan/shadow_reader.h"
#include "ringbuf/system/clock.h"

/* Below this a peak is not worth explaining. */
enum { SMALLEST_PEAK = 16 << 20 };
enum { REPEAT_NS = 2000000000, MOST_SITES = 4000 };

struct measurement {
    struct ring_reader *host; /* delivers all of its events, so that no others come between */
    uint64_t number;
    enum rss_occasion occasion;
};

static struct event *add_event(const struct measurement *measurement,
                               const struct ring_reader *reader, enum event_kind kind)
{
    struct event *event = ring_reader_add_finding(measurement->host, kind);
    event->thread = reader->translator.threads.main_thread;
    event->process = reader->process->id;
    return event;
}

static void begin_process(const struct measurement *measurement, const struct ring_reader *reader,
                          unsigned doubts)
{
    struct event *event = add_event(measurement, reader, EVENT_RSS_SPLIT);
    event->rss_split.number = measurement->number;
    event->rss_split.occasion = measurement->occasion;
    event->rss_split.doubts = doubts;
}

static int compare_sites(const void *left, const void *right)
{
    const struct resident_site *a = left;
    const struct resident_site *b = right;
    return larger_first(a->resident_bytes + a->reserved.bytes,
                        b->resident_bytes + b->reserved.bytes);
}

/* A recording has a measurement for each step towards its peak. False if all sites stay. */
static bool join_small_sites(GArray *sites)
{
    if (sites->len <= MOST_SITES)
        return false;
    g_array_sort(sites, compare_sites);
    struct resident_site *rest = &g_array_index(sites, struct resident_site, MOST_SITES - 1);
    rest->stack = NO_STACK;
    for (unsigned i = MOST_SITES; i < sites->len; i++) {
        const struct resident_site *site = &g_array_index(sites, struct resident_site, i);
        rest->reserved.bytes += site->reserved.bytes;
        rest->reserved.blocks += site->reserved.blocks;
        rest->resident_bytes += site->resident_bytes;
    }
    g_array_set_size(sites, MOST_SITES);
    return rest->reserved.blocks != 0;
}

static void add_process(const struct measurement *measurement, const struct process_rss *rss)
{
    g_autoptr(GArray) sites = resident_heap_sites(&rss->heap);
    bool is_cut = measurement->occasion != RSS_WHILE_RUNNING && join_small_sites(sites);
    begin_process(measurement, rss->reader, rss->doubts | (is_cut ? RSS_SMALL_SITES_JOINED : 0));
    for (enum rss_part part = 0; part < RSS_PART_COUNT; part++) {
        struct event *event = add_event(measurement, rss->reader, EVENT_RSS_PART);
        event->rss_part.part = part;
        event->rss_part.bytes = rss->bytes[part];
    }
    FOR_EACH (const struct resident_site, site, sites) {
        if (!site->reserved.blocks)
            continue;
        struct event *event = add_event(measurement, rss->reader, EVENT_RSS_SITE);
        event->stack = site->stack;
        event->rss_site.blocks = site->reserved.blocks;
        event->rss_site.reserved_bytes = site->reserved.bytes;
        event->rss_site.resident_bytes = site->resident_bytes;
    }
    FOR_EACH (const struct mapped_range, range, rss->mapped) {
        struct event *event = add_event(measurement, rss->reader, EVENT_RSS_PAGES);
        event->rss_pages.address = range->start;
        event->rss_pages.size = range->end - range->start;
        event->rss_pages.resident_bytes = range->resident_bytes;
    }
}

static bool runs(const struct ring_reader *reader)
{
    return !reader->finished && reader->file->live && !reader->file->view.header->end;
}

/* A new array of struct ring_reader. `exiting` may be NULL. */
static GPtrArray *running_readers(const struct rss_watch *watch, struct ring_reader *exiting)
{
    GPtrArray *running = g_ptr_array_new();
    for (unsigned i = 0; i < watch->readers->len; i++)
        if (watch->readers->pdata[i] == exiting || runs(watch->readers->pdata[i]))
            g_ptr_array_add(running, watch->readers->pdata[i]);
    g_ptr_array_sort(running, ring_reader_older_first);
    return running;
}

static void report_refusal(const struct rss_watch *watch, const struct measurement *measurement,
                           struct ring_reader *reader, const GError *error)
{
    /* One that ended meanwhile holds nothing. */
    if (!runs(reader) || !ring_file_has_writer(reader->file))
        return;
    begin_process(measurement, reader, RSS_PROCESS_REFUSED);
    if (watch->goals & INSPECT_RSS_NOW)
        trace_note(reader->translator.trace, "the RSS of %s could not be split: %s",
                   reader->process->command, error->message);
}

static void measure(struct rss_watch *watch, enum rss_occasion occasion,
                    struct ring_reader *exiting)
{
    uint64_t began = rss_probe_clock();
    g_autoptr(GPtrArray) running = running_readers(watch, exiting);
    if (!running->len)
        return;
    struct measurement measurement = {exiting ? exiting : running->pdata[0], ++watch->count,
                                      occasion};
    struct owner *scratch = owner_new();
    struct given_pages *given = running->len > 1 ? given_pages_new(scratch) : NULL;
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    g_autofree struct process_rss *all = g_new(struct process_rss, running->len);
    unsigned count = 0;
    FOR_EACH_POINTER (struct ring_reader, reader, running) {
        const struct process *process = reader->process;
        uint32_t parent = process->origin == ORIGIN_FORK ? process->parent : NO_ID;
        g_autoptr(GError) error = NULL;
        if (process_rss_measure(&all[count], reader,
                                g_hash_table_lookup(by_id, GUINT_TO_POINTER(parent)), given,
                                &error)) {
            g_hash_table_insert(by_id, GUINT_TO_POINTER(process->id), &all[count++]);
        } else {
            process_rss_clear(&all[count]);
            report_refusal(watch, &measurement, reader, error);
        }
    }
    for (unsigned i = 0; i < count; i++) {
        add_process(&measurement, &all[i]);
        process_rss_clear(&all[i]);
    }
    owner_free(scratch);
    watch->last_ns = ring_clock_ns(CLOCK_MONOTONIC);
    watch->next_ns = rss_probe_next_time(began);
}

static bool is_far_above_heap(const struct rss_watch *watch, uint64_t rss_bytes)
{
    uint64_t heap_bytes = 0;
    for (unsigned i = 0; i < watch->readers->len; i++)
        if (runs(watch->readers->pdata[i]))
            heap_bytes += shadow_live_bytes(watch->readers->pdata[i]);
    return rss_is_far_above_heap(rss_bytes, heap_bytes);
}

/* While it climbs, each step is a tenth higher, so that all of them cost ten times the last. Where
 * it rests, a smaller gain will do. */
static bool is_new_peak(const struct rss_watch *watch, uint64_t bytes)
{
    bool rests = bytes <= watch->earlier_bytes + watch->earlier_bytes / 200;
    return bytes >= SMALLEST_PEAK &&
           bytes > watch->largest_bytes + watch->largest_bytes / (rests ? 100 : 10);
}

bool rss_watch_is_due(struct rss_watch *watch, const GPtrArray *readers, uint64_t bytes,
                      bool is_last)
{
    if (!(watch->goals & INSPECT_RSS))
        return false;
    watch->readers = readers;
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    bool may_measure = now >= watch->next_ns;
    bool is_peak = watch->follows_peak && may_measure && is_new_peak(watch, bytes);
    bool is_due = is_last && watch->goals & INSPECT_RSS_NOW;
    if (is_last ||
        (watch->goals & INSPECT_RSS_OFTEN && may_measure && now - watch->last_ns >= REPEAT_NS)) {
        /* Once more when it no longer is, so that the last figures do not stand. */
        bool is_far = is_far_above_heap(watch, bytes);
        is_due |= is_far || watch->was_far_above_heap;
        watch->was_far_above_heap = is_far;
    }
    watch->occasion = is_due ? RSS_WHILE_RUNNING : RSS_NEAR_PEAK;
    watch->earlier_bytes = bytes;
    if (is_peak)
        watch->largest_bytes = bytes;
    return is_due || is_peak;
}

void rss_watch_measure(struct rss_watch *watch)
{
    measure(watch, watch->occasion, NULL);
}

void rss_watch_exit(struct rss_watch *watch, struct ring_reader *reader)
{
    if (!watch->readers)
        return;
    /* To measure the whole tree at each of its exits would take quadratic time. */
    uint64_t bytes = reader->translator.rss.last_bytes;
    bool is_peak =
        bytes >= SMALLEST_PEAK && bytes > watch->largest_bytes + watch->largest_bytes / 10;
    if (is_peak || watch->readers->len == 1 || reader->process->parent == NO_ID) {
        watch->largest_bytes = MAX(watch->largest_bytes, bytes);
        measure(watch, RSS_AT_EXIT, reader);
    }
}
