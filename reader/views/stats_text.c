#include "reader/views/stats_text.h"

#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/views/figures.h"
#include "reader/views/headings.h"
#include "reader/views/memory_chart.h"
#include "reader/views/named_heaps.h"
#include "reader/views/processes.h"
#include "reader/views/site_text.h"
#include "reader/views/stats_summary.h"

enum { MOST_PROCESSES = 5, MOST_THREADS = 3, MOST_SITES = 3, CHART_ROWS = 2 };

/* The width of what precedes the last column, which takes the rest of the line. */
enum { BEFORE_COMMAND = 56 };

struct page {
    struct output *out;
    const struct stats *stats;
    struct analysis *analysis;
};

/* A child between fork and exec is a copy of its parent, and says nothing new. */
static bool is_only_a_launcher(const struct process_stats *entry)
{
    const struct figures *figures = &entry->figures;
    return entry->process->origin == ORIGIN_FORK && entry->process->end == END_EXEC &&
           figures->bytes_allocated.value + figures->peak_mapped_bytes.value < NOTABLE_BYTES;
}

static void print_process(const struct page *page, const struct process_stats *entry)
{
    struct output *out = page->out;
    const struct figures *figures = &entry->figures;
    const char *mark = entry->process->origin == ORIGIN_FORK ? " (fork)" : "";
    size_t columns = MAX(out->columns, BEFORE_COMMAND + 24) - BEFORE_COMMAND - strlen(mark);
    g_autofree char *label = process_label(page->stats->trace, entry->process, columns);
    output_printf(out, "%11s %10s %10s %12s %7d  %s%s\n", bytes_cell(figures->peak_bytes).text,
                  bytes_cell(figures->peak_mapped_bytes).text,
                  bytes_cell(figures->peak_rss_bytes).text, count_cell(figures->allocations).text,
                  entry->process->pid, label, mark);
}

static void print_processes(const struct page *page)
{
    const GArray *all = page->stats->processes;
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    FOR_EACH (struct process_stats, entry, all)
        if (!is_only_a_launcher(entry))
            g_ptr_array_add(listed, entry);
    if (all->len < 2)
        return;

    unsigned shown = MIN(listed->len, MOST_PROCESSES);
    print_heading(page->out, "Processes by peak memory", shown, listed->len, "");
    output_styled(page->out, STYLE_FAINT,
                  "       heap     mapped        RSS  allocations     pid  command");
    output_char(page->out, '\n');
    for (unsigned i = 0; i < shown; i++)
        print_process(page, g_ptr_array_index(listed, i));
}

static void print_site_list(const struct page *page, const char *title, const GArray *sites,
                            enum amount_order order)
{
    bool sampled = page->stats->all.gaps & GAP_SAMPLED;
    g_autofree char *heading = g_strconcat(title, sampled ? ", estimated" : "", NULL);
    print_top_call_sites(page->out, heading, sites, order, analysis_folding(page->analysis),
                         MOST_SITES);
}

static void print_sites(const struct page *page, const char *title,
                        const struct site_totals *totals, enum site_measure measure,
                        enum amount_order order)
{
    g_autoptr(GArray) sites = site_totals_list(totals, measure);
    print_site_list(page, title, sites, order);
}

static void print_still_allocated(const struct page *page)
{
    struct profile *leaks = analysis_profile(page->analysis, &leaks_metric);
    print_site_list(page, "Still allocated", leaks->main.sites, BY_BYTES);
    if (leaks->main.sites->len)
        print_leaks_set_apart(page->out, leaks);
    else if (leaks->runtime.sites->len)
        output_text(page->out, "\nAll that is still allocated is the runtimes' own.\n");
    profile_free(leaks);
}

static void print_sizes(struct output *out, const struct figures *all)
{
    static const unsigned last_classes[] = {4, 6, 8, 10, 12, 16, 20, SIZE_CLASS_COUNT - 1};
    if (!all->allocations.known || !all->allocations.value)
        return;
    output_char(out, '\n');
    output_styled(out, STYLE_STRONG, "Sizes up to");
    output_styled(out, STYLE_FAINT,
                  "    16 B    64 B   256 B   1 KiB   4 KiB  64 KiB   1 MiB  larger");
    output_text(out, "\nallocations");
    unsigned next_class = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(last_classes); i++) {
        uint64_t count = 0;
        while (next_class <= last_classes[i])
            count += all->size_classes[next_class++];
        output_printf(out, "%8s", count ? format_share(count, all->allocations.value).text : "0");
    }
    output_char(out, '\n');
}

static void print_thread(const struct page *page, const struct thread_stats *entry)
{
    struct output *out = page->out;
    g_autofree char *label = thread_label(page->stats->trace, page->analysis->symbols,
                                          entry->thread, out->columns - AMOUNT_COLUMNS);
    output_printf(out, "%6s %9s %11sx  %s\n",
                  format_share(entry->bytes_allocated, page->stats->all.bytes_allocated.value).text,
                  format_bytes(entry->bytes_allocated).text, format_count(entry->allocations).text,
                  label);
}

static void print_threads(const struct page *page)
{
    const struct stats *stats = page->stats;
    /* Threads are known by their events, and samples are too few of those. */
    if (stats->threads->len <= stats->processes->len || !stats->all.bytes_allocated.value ||
        stats->all.gaps & GAP_SAMPLED || stats->all.heap.has_ledger)
        return;
    unsigned shown = MIN(stats->threads->len, MOST_THREADS);
    print_heading(page->out, "Threads by bytes allocated", shown, stats->threads->len, "");
    for (unsigned i = 0; i < shown; i++)
        print_thread(page, &g_array_index(stats->threads, struct thread_stats, i));
}

static void print_unreachable(const struct page *page)
{
    struct profile *lost = analysis_profile(page->analysis, &unreachable_metric);
    print_top_losses(page->out, lost, analysis_folding(page->analysis), MOST_SITES);
    profile_free(lost);
}

static void print_known_memory(const struct page *page, const struct site_totals *mappings)
{
    const struct site_totals *heap = page->analysis->totals;
    bool mostly_mapped = mappings_outweigh_heap(&page->stats->all);
    bool leads_with_leaks = page->stats->all.scan.unreachable.blocks != 0;
    if (leads_with_leaks)
        print_still_allocated(page);
    if (mostly_mapped)
        print_sites(page, "Mappings at their peak", mappings, SITE_AT_PEAK, BY_BYTES);
    print_sites(page, "Heap at its peak", heap, SITE_AT_PEAK, BY_BYTES);
    if (!leads_with_leaks)
        print_still_allocated(page);
    /* One of these has to give way, for the rest to fit on a screen. */
    if (!leads_with_leaks && (!mostly_mapped || page->stats->processes->len == 1))
        print_sites(page, "Most allocations", heap, SITE_ALLOCATED, BY_BLOCKS);
    print_threads(page);
}

void print_stats_text(struct output *out, const struct stats *stats, struct analysis *analysis,
                      const struct site_totals *mappings)
{
    const struct page page = {out, stats, analysis};
    print_stats_summary(out, stats);
    if (!stats->processes->len)
        return;
    if (stats->all.peak_bytes.known)
        print_heap_chart(out, analysis->timeline, stats->times.start_ns, CHART_ROWS);
    print_processes(&page);
    print_named_heaps(out, stats);
    print_unreachable(&page);
    if (stats->all.peak_bytes.known) {
        print_known_memory(&page, mappings);
    } else if (stats->all.live_bytes.known) {
        print_still_allocated(&page);
    } else {
        print_sites(&page, "Most bytes, of the calls that were kept", analysis->totals,
                    SITE_ALLOCATED, BY_BYTES);
        print_sites(&page, "Most allocations, of those that were kept", analysis->totals,
                    SITE_ALLOCATED, BY_BLOCKS);
    }
    print_sizes(out, &stats->all);
}
