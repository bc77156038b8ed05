#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/views/collector.h"
#include "reader/views/distributions.h"
#include "reader/views/headings.h"
#include "reader/views/latency.h"
#include "reader/views/processes.h"
#include "reader/views/stacks.h"
#include "reader/views/stats_summary.h"

enum { FRAMES_SHOWN = 8, BEFORE_THREAD = 59 };

struct page {
    struct output *out;
    const struct latency *latency;
    struct symbols *symbols;
    unsigned most_rows;
};

static void print_calls(const struct page *page)
{
    const struct latency *latency = page->latency;
    print_heading(page->out, "Time in the allocator", 0, 0, "");
    if (!latency->all_calls.count) {
        output_text(page->out, "No call was timed.\n");
        return;
    }
    g_autofree struct distribution_column *columns =
        g_new(struct distribution_column, latency->calls->len + 1);
    columns[0] = (struct distribution_column){"all", &latency->all_calls};
    for (unsigned i = 0; i < latency->calls->len; i++) {
        const struct call_time *time = &g_array_index(latency->calls, struct call_time, i);
        columns[i + 1] =
            (struct distribution_column){trace_call_name(time->call), &time->distribution};
    }
    print_distributions(page->out, "calls", columns, latency->calls->len + 1);
    output_printf(page->out, "Each call's time includes the clock's own cost of %s.\n",
                  format_duration(latency->clock_cost_ns).text);
}

static void print_thread(const struct page *page, const struct thread_time *time)
{
    struct short_text share = {"-"};
    struct short_text net_share = {"-"};
    if (time->has_every_call) {
        share = format_percentage(time->total_ns, time->lifetime_ns);
        net_share = format_percentage(time->total_ns - time->clock_ns, time->lifetime_ns);
    }
    g_autofree char *label =
        thread_label(page->latency->stats->trace, page->symbols, time->thread,
                     MAX(page->out->columns, BEFORE_THREAD + 20) - BEFORE_THREAD);
    output_printf(page->out, "%11s %11s %8s %11s %12s  %s\n", format_duration(time->total_ns).text,
                  format_duration(time->lifetime_ns).text, share.text, net_share.text,
                  format_count(time->calls).text, label);
}

static void print_threads(const struct page *page)
{
    const GArray *threads = page->latency->threads;
    unsigned shown = MIN(threads->len, page->most_rows);
    print_heading(page->out, "Share of each thread's time", shown, threads->len, " threads");
    output_styled(page->out, STYLE_FAINT,
                  "  allocator    lifetime    share  less clock        calls  thread");
    output_char(page->out, '\n');
    for (unsigned i = 0; i < shown; i++)
        print_thread(page, &g_array_index(threads, struct thread_time, i));
}

static void print_slow_call(const struct page *page, const struct slow_call *call)
{
    struct output *out = page->out;
    const struct stats *stats = page->latency->stats;
    output_styled_printf(out, STYLE_STRONG, "%9s", format_duration(call->event.duration_ns).text);
    output_printf(out, "  %s", trace_call_name(call->event.call));
    if (call->knows_size)
        output_printf(out, " of %s", format_bytes(call->size).text);
    output_printf(out, ", in thread %d at %s\n",
                  trace_thread(stats->trace, call->event.thread)->tid,
                  format_duration(call->event.time_ns - stats->times.start_ns).text);
}

static void print_slowest(const struct page *page)
{
    const GArray *calls = page->latency->slowest;
    struct stack_printer *printer = stack_printer_new(page->latency->stats->trace, page->symbols);
    print_heading(page->out, "Slowest calls", 0, 0, "");
    FOR_EACH (const struct slow_call, call, calls) {
        print_slow_call(page, call);
        print_stack_start(printer, page->out, call->event.stack, FRAMES_SHOWN);
    }
    stack_printer_free(printer);
}

static void print_cuts(struct output *out, const struct span_time *time)
{
    static const char *const causes[SPAN_CUT_COUNT] = {
        [SPAN_CUT_BY_LOSS] = "cut by lost events",
        [SPAN_CUT_BY_PAUSE] = "cut by a pause",
        [SPAN_NO_BEGINNING] = "without a beginning",
        [SPAN_NO_END] = "without an end",
        [SPAN_STILL_OPEN] = "still open",
    };
    output_text(out, "Not counted in '");
    output_safe(out, time->name->text);
    const char *before = "': ";
    for (size_t cut = 0; cut < SPAN_CUT_COUNT; cut++) {
        if (!time->cut_by[cut])
            continue;
        output_printf(out, "%s%s %s", before, format_count(time->cut_by[cut]).text, causes[cut]);
        before = ", ";
    }
    output_text(out, ".\n");
}

static void print_spans(const struct page *page)
{
    const GArray *spans = page->latency->spans;
    unsigned shown = MIN(spans->len, page->most_rows);
    print_heading(page->out, "Spans", shown, spans->len, " names");
    g_autofree struct distribution_column *columns = g_new(struct distribution_column, shown);
    for (unsigned i = 0; i < shown; i++) {
        const struct span_time *time = &g_array_index(spans, struct span_time, i);
        columns[i] = (struct distribution_column){time->name->text, &time->whole};
    }
    print_distributions(page->out, "spans", columns, shown);
    for (unsigned i = 0; i < shown; i++)
        if (g_array_index(spans, struct span_time, i).cut)
            print_cuts(page->out, &g_array_index(spans, struct span_time, i));
    if (empty_span_ns(page->latency))
        output_printf(page->out, "An empty span reads about %s, the cost of one clock reading.\n",
                      format_duration(empty_span_ns(page->latency)).text);
}

void print_latency_preamble(struct output *out, const struct latency *latency)
{
    print_stats_preamble(out, latency->stats);
    g_autoptr(GPtrArray) limits = describe_latency_limits(latency);
    print_sentences(out, limits);
}

void print_latency_figures(struct output *out, const struct latency *latency,
                           struct symbols *symbols, unsigned most_rows)
{
    const struct page page = {out, latency, symbols, most_rows};
    if (latency->collector.domains->len)
        print_collector(out, latency->stats->trace, &latency->collector);
    if (latency->timed)
        print_calls(&page);
    if (latency->all_calls.count) {
        print_threads(&page);
        print_slowest(&page);
    }
    if (latency->spans->len)
        print_spans(&page);
}
