#include "reader/views/stats_summary.h"

#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/views/figures.h"
#include "reader/views/gaps.h"
#include "reader/views/headings.h"
#include "reader/views/processes.h"
#include "reader/views/rss_parts.h"
#include "reader/views/run_end.h"

enum { LABEL_WIDTH = 16, VALUE_WIDTH = 9 };

/* "1 block", "1,234 blocks". */
static void print_counted(struct output *out, uint64_t count, const char *noun)
{
    output_printf(out, "%s %s%s", format_count(count).text, noun, plural(count));
}

static void print_run(struct output *out, const struct stats *stats, const struct process *first)
{
    g_autofree char *label = process_label(stats->trace, first, out->columns);
    output_styled(out, STYLE_STRONG, label);

    const struct process *last = trace_last_image(stats->trace, first);
    output_printf(out, "\npid %d, ", first->pid);
    print_process_end(out, last);
    if (last->end != END_RUNNING && last->end_ns > first->start_ns)
        output_printf(out, " after %s", format_duration(last->end_ns - first->start_ns).text);
    if (process_that_ends_run(stats) != last) {
        output_text(out, ", but ");
        print_run_end(out, stats);
    }
    output_text(out, "; ");
    if (stats->processes->len > 1)
        output_printf(out, "%s processes, ", format_count(stats->processes->len).text);
    print_counted(out, stats->all.threads, "thread");
    output_char(out, '\n');
}

static void print_filters(struct output *out, const struct stats *stats)
{
    const struct stream_times *times = &stats->times;
    const struct filter *filter = stats->filter;
    if (filter->selects_times)
        output_printf(out, "Only from %s to %s after the start.\n",
                      format_duration(times->from_ns - times->start_ns).text,
                      format_duration(times->to_ns - times->start_ns).text);
    if (filter->selects_blocks || filter->settings.threads || filter->settings.processes)
        output_text(out, "Only what the filters select is counted.\n");
}

static void print_completeness(struct output *out, const struct stats *stats)
{
    if (figures_are_complete(&stats->all))
        output_styled(out, STYLE_GOOD, "The trace is complete");
    else if (figures_of_heap_are_complete(&stats->all))
        output_styled(out, STYLE_GOOD, "The ledger is complete");
    else
        output_styled(out, STYLE_WARNING, "The trace is incomplete");
    output_text(out, ": ");
    print_counted(out, stats->all.events, "event");
    output_text(out, stats->all.gaps & (GAP_LOST | GAP_DAMAGED) ? " could be read.\n" : ".\n");

    g_autoptr(GPtrArray) gaps = describe_gaps(stats);
    print_sentences(out, gaps);
}

/* Starts a row. False, with the row ended, if the figure is unknown. */
static bool begin_row(struct output *out, const char *label, struct figure bytes)
{
    output_printf(out, "%-*s", LABEL_WIDTH, label);
    output_styled_printf(out, bytes.known ? STYLE_STRONG : STYLE_FAINT, "%*s", VALUE_WIDTH,
                         bytes.known ? bytes_cell(bytes).text : "unknown");
    if (bytes.estimated)
        output_printf(out, " \u00b1 %s", format_bytes(bytes.error).text);
    if (!bytes.known)
        output_char(out, '\n');
    return bytes.known;
}

static void print_peak(struct output *out, const struct stats *stats)
{
    const struct figures *all = &stats->all;
    if (!begin_row(out, "Peak heap", all->peak_bytes))
        return;
    if (all->peak_bytes.value)
        output_printf(out, "  at %s%s",
                      format_duration(all->peak_time_ns.value - stats->times.start_ns).text,
                      stats->processes->len > 1 ? ", all processes together" : "");
    output_char(out, '\n');
}

static const char *when_still_allocated(const struct stats *stats)
{
    if (stats->filter->settings.to.base != MOMENT_UNSET)
        return "at the end of that time";
    if (stats->live.of == LIVE_OF_KILLED)
        return "at that death";
    if (stats->live.of == LIVE_OF_RUNNING && stats->processes->len > 1)
        return "in the running processes";
    if (stats->processes->len > 1)
        return "summed over the processes";
    return stats_first_process(stats)->process->end == END_RUNNING ? "now" : "at the end";
}

static void print_still_allocated(struct output *out, const struct stats *stats)
{
    if (!begin_row(out, "Still allocated", stats->all.live_bytes))
        return;
    if (!stats->all.live_blocks.value) {
        output_char(out, '\n');
        return;
    }
    output_text(out, stats->all.live_blocks.estimated ? "  in about " : "  in ");
    print_counted(out, stats->all.live_blocks.value, "block");
    output_printf(out, " %s\n", when_still_allocated(stats));
}

static void print_unreachable(struct output *out, const struct scan_survey *scan)
{
    begin_row(out, "Unreachable", (struct figure){.known = true, .value = scan->unreachable.bytes});
    bool is_exact = !scan->missed && !scan->is_cautious;
    if (scan->unreachable.blocks) {
        output_text(out, is_exact ? "  in " : "  or more, in at least ");
        print_counted(out, scan->unreachable.blocks, "block");
        output_styled(out, STYLE_WARNING, ": leaked");
    } else if (is_exact) {
        output_styled(out, STYLE_GOOD, "  no block was lost");
    } else {
        output_text(out, "  or more");
    }
    if (scan->unjoined_threads) {
        output_text(out, "; ");
        print_counted(out, scan->unjoined_threads, "thread");
        output_text(out, " never joined");
    }
    output_char(out, '\n');
}

static void print_why_unscanned(struct output *out, const struct scan_survey *scan)
{
    output_printf(out, "%-*s", LABEL_WIDTH, "Unreachable");
    output_style(out, STYLE_FAINT);
    output_printf(out, "%*s  no scan: ", VALUE_WIDTH, "unknown");
    output_safe(out, scan->reason);
    output_style(out, STYLE_PLAIN);
    output_char(out, '\n');
}

static void print_scan_caveat(struct output *out, const struct scan_survey *scan)
{
    g_autofree char *caveat = scan->scanned ? scan_survey_caveat(scan) : NULL;
    if (caveat)
        print_sentence(out, caveat, 2);
}

static void print_calls(struct output *out, const struct figures *all)
{
    bool exact = all->allocations.known && !(all->gaps & (GAP_DAMAGED | GAP_PAUSED)) &&
                 !all->filter_in_doubt;
    struct figure bytes = {.known = exact || all->allocations.value,
                           .value = all->bytes_allocated.value};
    if (!begin_row(out, "Total allocated", bytes))
        return;
    output_text(out, exact ? "  in " : "  or more, in at least ");
    print_counted(out, all->allocations.value, "allocation");
    output_text(out, exact && !all->frees.known ? "; at least " : "; ");
    print_counted(out, all->frees.value, "free");
    if (all->unmatched_frees.known && all->unmatched_frees.value)
        output_printf(out, ", %s unmatched", format_count(all->unmatched_frees.value).text);
    if (all->inherited_frees.known && all->inherited_frees.value)
        output_printf(out, ", %s inherited", format_count(all->inherited_frees.value).text);
    output_char(out, '\n');
}

static void print_beside_heap(struct output *out, const struct figures *all)
{
    if (all->peak_mapped_bytes.known && all->peak_mapped_bytes.value) {
        begin_row(out, "Peak mapped", all->peak_mapped_bytes);
        output_text(out, "  by mmap or brk");
        if (mappings_outweigh_heap(all))
            output_styled(out, STYLE_WARNING, ": mappings outweigh the heap");
        output_char(out, '\n');
    }
    if (all->peak_rss_bytes.known) {
        begin_row(out, "Peak RSS", all->peak_rss_bytes);
        output_char(out, '\n');
    }
}

static void print_far_rss(struct output *out, const struct rss_parts *parts)
{
    static const char *const labels[RSS_OCCASION_COUNT] = {"RSS last seen", "RSS near peak",
                                                           "RSS at exit"};
    if (!parts->processes)
        return;
    g_autofree char *text = describe_rss_parts(parts);
    begin_row(
        out, labels[parts->occasion],
        (struct figure){.known = true, .value = rss_parts_total(parts) - parts->bytes[RSS_TRACER]});
    output_printf(out, "  %s\n", text);
}

void print_stats_preamble(struct output *out, const struct stats *stats)
{
    const struct process_stats *first = stats_first_process(stats);
    if (first && (stats->live.of == LIVE_OF_KILLED ||
                  stats->live.victim != trace_last_image(stats->trace, first->process)))
        print_death(out, &stats->live);
    if (first)
        print_run(out, stats, first->process);
    print_completeness(out, stats);
    if (!first) {
        if (figures_are_complete(&stats->all))
            output_text(out, "The filters select nothing.\n");
        return;
    }
    print_filters(out, stats);
}

void print_stats_summary(struct output *out, const struct stats *stats)
{
    print_stats_preamble(out, stats);
    if (!stats->processes->len)
        return;
    output_char(out, '\n');
    if (stats->all.scan.scanned) {
        print_unreachable(out, &stats->all.scan);
        print_still_allocated(out, stats);
        print_peak(out, stats);
    } else {
        print_peak(out, stats);
        print_still_allocated(out, stats);
        print_why_unscanned(out, &stats->all.scan);
    }
    print_calls(out, &stats->all);
    print_beside_heap(out, &stats->all);
    print_far_rss(out, &stats->far_rss);
    print_scan_caveat(out, &stats->all.scan);
}
