#include "reader/commands/ls_vitals.h"

#include "reader/base/containers.h"
#include "reader/base/units.h"
#include "reader/inspect/status.h"
#include "reader/model/estimate.h"
#include "reader/sources/ring/ring_file.h"
#include "reader/sources/ring/ring_source.h"
#include "ringbuf/format/ledger.h"
#include "ringbuf/format/mode.h"
#include "ringbuf/read/samples.h"
#include "ringbuf/system/clock.h"

enum {
    RATE_INTERVAL_NS = 200000000,
    /* Each is a fraction of a second's work. */
    MOST_BLOCKS_OF_ONE = (16 << 20) / RING_BLOCK_SIZE,
    MOST_BLOCKS_OF_ALL = 4 * MOST_BLOCKS_OF_ONE,
    MODES_WITH_EVERY_CALL = 1 << MODE_FULL | 1 << MODE_EVENTS,
    MODES_WITH_SAMPLES = MODES_WITH_EVERY_CALL | 1 << MODE_SAMPLED | 1 << MODE_HEAP,
};

struct watched {
    const struct ring_entry *entry;
    struct ring_file *file;
    struct ring_sums first_sums;
    uint64_t first_ns;
};

static struct figure replay_heap(const char *path)
{
    struct catalog *catalog = catalog_new();
    catalog_add_file(catalog, path, NULL);
    struct trace *trace = trace_new();
    struct source *source = ring_source_open(trace, catalog, &(struct ring_source_options){0});
    struct stream *stream = stream_new(trace, NULL);
    struct tally *tally = tally_new(stream);
    for (struct event events[STREAM_BATCH]; !source->ended;)
        stream_feed(stream, events, source->operations->read(source, events, STREAM_BATCH));
    stream_finish(stream);

    struct stats *stats = stats_new(tally, true);
    struct figure heap = stats->all.live_bytes;
    stats_free(stats);
    stream_free(stream);
    source_close_with_trace(source);
    return heap;
}

struct sample_sum {
    uint64_t first_interval, longest_interval;
    uint64_t bytes;
};

static void add_sample(void *context, const struct ring_sample *sample,
                       G_GNUC_UNUSED const uint32_t *frames)
{
    struct sample_sum *sum = context;
    uint64_t interval = sum->first_interval << (sample->level - 1);
    sum->longest_interval = MAX(sum->longest_interval, interval);
    sum->bytes += sample_stands_for(sample->size, interval, sample->stamp).bytes;
}

static struct figure estimate_heap(const struct ring_view *view)
{
    struct sample_sum sum = {view->checked.sample_bytes, view->checked.sample_bytes, 0};
    if (view->header->modes_used & ~(unsigned)MODES_WITH_SAMPLES || view->header->missed_samples ||
        !ring_view_each_sample(view, add_sample, &sum))
        return (struct figure){0};
    return (struct figure){
        .known = true,
        .value = sum.bytes,
        .estimated = true,
        .error = estimate_largest_error(sum.bytes, sum.longest_interval),
    };
}

static struct figure find_heap(const struct ring_file *file, uint64_t *blocks_left)
{
    const struct ring_header *header = file->view.header;
    const struct ring_ledger *ledger = ring_view_entry(&file->view, header->ledger, sizeof *ledger);
    if (ledger && ledger->is_from_start && !ledger->closed_ns && !ledger->missed_allocations)
        return (struct figure){.known = true,
                               .value = (uint64_t)MAX(ledger->level, 0),
                               .estimated = ledger->slack != 0,
                               .error = ledger->slack / 2};
    uint64_t blocks = header->next_ticket;
    if (!(header->modes_used & ~(unsigned)MODES_WITH_EVERY_CALL) &&
        blocks <= MIN(*blocks_left, MOST_BLOCKS_OF_ONE) &&
        blocks <= ring_extent_blocks(header->extent)) {
        *blocks_left -= blocks;
        struct figure heap = replay_heap(file->path);
        if (heap.known)
            return heap;
    }
    return estimate_heap(&file->view);
}

static struct figure per_second(uint64_t count, uint64_t ns)
{
    return (struct figure){.known = true,
                           .value = (uint64_t)((unsigned __int128)count * SECOND_NS / ns)};
}

static void find_rates(const struct watched *process, struct vitals *vitals)
{
    uint64_t passed_ns = ring_clock_ns(CLOCK_MONOTONIC) - process->first_ns;
    if (passed_ns < RATE_INTERVAL_NS)
        g_usleep((RATE_INTERVAL_NS - passed_ns) / 1000);
    const struct ring_view *view = &process->file->view;
    struct ring_sums sums = ring_view_sum_totals(view);
    passed_ns = ring_clock_ns(CLOCK_MONOTONIC) - process->first_ns;
    if (ring_mode(view->header) == MODE_PAUSED)
        return;
    vitals->allocations_per_second =
        per_second(sums.allocations - process->first_sums.allocations, passed_ns);
    vitals->bytes_per_second =
        per_second(sums.bytes_allocated - process->first_sums.bytes_allocated, passed_ns);
}

/* Servers write their titles over their arguments, and pad them with NULs or blanks. */
static void find_title_and_rss(pid_t pid, struct vitals *vitals)
{
    uint64_t rss_bytes = proc_resident_bytes(pid);
    vitals->rss_bytes = (struct figure){.known = rss_bytes != 0, .value = rss_bytes};
    size_t length = 0;
    g_autofree char *text = proc_read(proc_live_thread(pid), "cmdline", &length, NULL);
    if (!text)
        return;
    for (size_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    g_strlcpy(vitals->title, g_strchomp(text), sizeof vitals->title);
}

static GArray *start_watching(const GPtrArray *entries)
{
    GArray *processes = g_array_new(false, false, sizeof(struct watched));
    FOR_EACH_POINTER (const struct ring_entry, entry, entries) {
        struct ring_file *file =
            entry->end == END_RUNNING ? ring_file_open(entry->path, false, NULL, NULL) : NULL;
        if (!file)
            continue;
        struct watched process = {entry, file, ring_view_sum_totals(&file->view),
                                  ring_clock_ns(CLOCK_MONOTONIC)};
        g_array_append_val(processes, process);
    }
    return processes;
}

GHashTable *measure_vitals(const GPtrArray *entries)
{
    GHashTable *all = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) processes = start_watching(entries);
    uint64_t blocks_left = MOST_BLOCKS_OF_ALL;
    FOR_EACH (const struct watched, process, processes) {
        struct vitals *vitals = g_new0(struct vitals, 1);
        /* With an obstacle, its calls do not reach the ring. */
        if (!process->file->view.checked.obstacle) {
            find_rates(process, vitals);
            vitals->heap_bytes = find_heap(process->file, &blocks_left);
        }
        pid_t pid = ring_file_writer_pid(process->file);
        if (pid > 0)
            find_title_and_rss(pid, vitals);
        g_hash_table_insert(all, (void *)process->entry, vitals);
        ring_file_close(process->file);
    }
    return all;
}
