#include "reader/views/stats_ticks.h"

#include "reader/views/figures.h"

#define ROW "%7s %10s %10s %9s %9s %9s %9s %9s"

static void print_heading(struct output *out)
{
    output_styled_printf(out, STYLE_STRONG, ROW, "seconds", "allocs/s", "frees/s", "bytes/s",
                         "heap", "peak", "mapped", "RSS");
    output_char(out, '\n');
}

void print_tick_row(struct tick_table *table, const struct stats *stats)
{
    const struct figures *now = &stats->all;
    struct figures *before = &table->previous;
    if (!table->previous_ns) {
        table->previous_ns = stats->times.from_ns;
        before->allocations.known = before->frees.known = before->bytes_allocated.known = true;
    }
    if (!table->has_heading)
        print_heading(table->out);
    table->has_heading = true;

    uint64_t elapsed_ns = stats->times.to_ns - table->previous_ns;
    g_autofree char *seconds =
        g_strdup_printf("%.3f", (double)(stats->times.to_ns - stats->times.start_ns) / SECOND_NS);
    output_printf(
        table->out, ROW, seconds,
        count_cell(figure_rate(now->allocations, before->allocations, elapsed_ns)).text,
        count_cell(figure_rate(now->frees, before->frees, elapsed_ns)).text,
        bytes_cell(figure_rate(now->bytes_allocated, before->bytes_allocated, elapsed_ns)).text,
        bytes_cell(now->heap_bytes).text, bytes_cell(now->peak_bytes).text,
        bytes_cell(now->mapped_bytes).text, bytes_cell(now->rss_bytes).text);
    if (now->lost_events > before->lost_events)
        output_printf(table->out, "  lost %s",
                      format_count(now->lost_events - before->lost_events).text);
    output_char(table->out, '\n');
    skip_tick_row(table, stats);
}

void skip_tick_row(struct tick_table *table, const struct stats *stats)
{
    table->previous = stats->all;
    table->previous_ns = stats->times.to_ns;
}
