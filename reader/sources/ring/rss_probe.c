#include "reader/sources/ring/rss_probe.h"

#include <string.h>
#include <unistd.h>

#include "reader/inspect/memory_map.h"
#include "reader/inspect/status.h"
#include "ringbuf/system/clock.h"

enum { SHORTEST_INTERVAL_NS = 20000000, IDLE_FOR_EACH_BUSY_NS = 50 };

/* To tell what is shared the kernel visits every page, at some milliseconds a GiB. Above this, the
 * processes' own estimates have to do. */
static const uint64_t most_bytes_visited = UINT64_C(16) << 30;

struct sample {
    struct ring_reader *reader; /* first, for sorting */
    pid_t pid;
    uint64_t bytes; /* without the tracer's */
    struct residence residence;
};

static void add_sample(GArray *samples, struct ring_reader *reader)
{
    if (reader->finished)
        return;
    pid_t pid = ring_file_writer_pid(reader->file);
    const struct ring_header *header = reader->file->view.header;
    uint64_t all_bytes = pid < 0 ? 0 : proc_resident_bytes(pid);
    uint64_t tracer_bytes = (uint64_t)header->resident_bytes;
    /* After an exec the pid is another program's. */
    if (!header->end && all_bytes > tracer_bytes)
        g_array_append_vals(samples, &(struct sample){reader, pid, all_bytes - tracer_bytes, {0}},
                            1);
}

static uint64_t share_of_shared(struct residence residence)
{
    uint64_t private_bytes = residence.bytes - MIN(residence.shared_bytes, residence.bytes);
    return residence.proportional_bytes - MIN(private_bytes, residence.proportional_bytes);
}

/* The processes' proportional shares add up to the pages that they share. Those are given to the
 * oldest processes, and not split evenly, so that a fork or an exit changes no other's figure. */
static void find_shared_bytes(struct sample *samples, size_t count)
{
    uint64_t not_given = 0;
    for (struct sample *sample = samples; sample < samples + count; sample++) {
        g_autoptr(GArray) rollup = memory_map_list(sample->pid, "smaps_rollup");
        if (!rollup || !rollup->len)
            return;
        sample->residence = g_array_index(rollup, struct map_entry, 0).residence;
        not_given += share_of_shared(sample->residence);
    }
    for (struct sample *sample = samples; sample < samples + count; sample++) {
        uint64_t shared = sample->residence.shared_bytes;
        uint64_t given = sample == samples ? shared : MIN(shared, not_given);
        not_given -= MIN(given, not_given);
        rss_samples_set_shared(&sample->reader->translator.rss, shared - given);
    }
}

uint64_t rss_probe_clock(void)
{
    return ring_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t rss_probe_next_time(uint64_t began)
{
    return ring_clock_ns(CLOCK_MONOTONIC) +
           MAX(SHORTEST_INTERVAL_NS, IDLE_FOR_EACH_BUSY_NS * (rss_probe_clock() - began));
}

void rss_probe_take(struct rss_probe *probe, const GPtrArray *readers, uint64_t time_ns)
{
    uint64_t began = rss_probe_clock();
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct sample));
    for (unsigned i = 0; i < readers->len; i++)
        add_sample(all, readers->pdata[i]);
    g_array_sort(all, ring_reader_older_first);
    probe->next_ns = rss_probe_next_time(began);

    struct sample *samples = (struct sample *)all->data;
    uint64_t sum = 0;
    for (unsigned i = 0; i < all->len; i++)
        sum += samples[i].bytes;
    if (all->len == 1) {
        rss_samples_set_shared(&samples->reader->translator.rss, 0);
    } else if (all->len && ring_clock_ns(CLOCK_MONOTONIC) >= probe->next_sharing_ns &&
               sum <= most_bytes_visited) {
        find_shared_bytes(samples, all->len);
        probe->next_sharing_ns = rss_probe_next_time(began);
    }

    probe->tree_bytes = 0;
    for (unsigned i = 0; i < all->len; i++) {
        struct ring_reader *reader = samples[i].reader;
        struct process_totals *totals = &reader->process->totals;
        totals->peak_rss_bytes = MAX(totals->peak_rss_bytes, samples[i].bytes);
        if (reader->round_done) /* otherwise earlier events are still to come */
            timebase_reach(&ring_reader_events(reader)->timebase, time_ns);
        struct translator *translator = &reader->translator;
        probe->tree_bytes += rss_samples_add_probed(
            &translator->rss, translator->threads.main_thread, samples[i].bytes);
    }
}
