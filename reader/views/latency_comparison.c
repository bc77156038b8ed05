/* Two runs side by side, as for two allocators: first what decides between them, then each call. */
#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/views/distributions.h"
#include "reader/views/figures.h"
#include "reader/views/headings.h"
#include "reader/views/latency.h"
#include "reader/views/site_text.h"

enum { LABEL_WIDTH = 22, FIGURE_WIDTH = 16 };

static struct figure known_if(bool known, uint64_t value)
{
    return (struct figure){.known = known, .value = value};
}

/* A total over only some of the calls cannot be compared. */
static struct figure allocator_time(const struct latency *latency)
{
    struct figures all = latency->stats->all;
    return known_if(latency->all_calls.count && !latency->untimed_calls && !all.gaps,
                    latency_net_total_ns(latency));
}

static struct figure call_time_at(const struct latency *latency, const char *percentile)
{
    size_t index = 0;
    while (!g_str_equal(percentiles[index].name, percentile))
        index++;
    return known_if(latency->all_calls.count, latency->all_calls.at_percentile[index]);
}

static struct figure run_time(const struct latency *latency)
{
    return known_if(true, latency->stats->times.to_ns - latency->stats->times.from_ns);
}

/* In percent. False if it cannot be told. */
static bool find_change(struct figure before, struct figure after, double *change)
{
    if (!before.known || !after.known || !before.value)
        return false;
    *change = 100 * ((double)after.value / (double)before.value - 1);
    return true;
}

static void print_row(struct output *out, const char *label, struct short_text (*format)(uint64_t),
                      struct figure before, struct figure after)
{
    const struct figure figures[] = {before, after};
    if (!before.known && !after.known)
        return;
    output_printf(out, "%-*s", LABEL_WIDTH, label);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        struct short_text text =
            figures[i].known ? format(figures[i].value) : (struct short_text){"-"};
        output_printf(out, " %*s", FIGURE_WIDTH,
                      (figures[i].estimated ? as_estimate(text) : text).text);
    }
    double change;
    if (find_change(before, after, &change))
        output_printf(out, " %+9.1f%%", change);
    output_char(out, '\n');
}

static void print_names(struct output *out, const char *before, const char *after)
{
    const char *const names[] = {before, after};
    output_spaces(out, LABEL_WIDTH);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *safe = text_safe(names[i]);
        g_autofree char *cut = text_cut_middle(safe, FIGURE_WIDTH);
        output_spaces(out, 1 + FIGURE_WIDTH - text_width(cut));
        output_styled(out, STYLE_STRONG, cut);
    }
    output_styled(out, STYLE_FAINT, "     change");
    output_char(out, '\n');
}

static void print_summary(struct output *out, const struct latency *before,
                          const struct latency *after)
{
    static const char *const ranks[][2] = {{"Median call", "50"},
                                           {"99th percentile", "99"},
                                           {"99.9th percentile", "99.9"},
                                           {"Slowest call", "100"}};
    const struct figures *was = &before->stats->all;
    const struct figures *is = &after->stats->all;
    print_row(out, "Time in the allocator", format_duration, allocator_time(before),
              allocator_time(after));
    for (size_t i = 0; i < G_N_ELEMENTS(ranks); i++)
        print_row(out, ranks[i][0], format_duration, call_time_at(before, ranks[i][1]),
                  call_time_at(after, ranks[i][1]));
    print_row(out, "Run time, traced", format_duration, run_time(before), run_time(after));
    print_row(out, "Peak RSS", format_bytes, was->peak_rss_bytes, is->peak_rss_bytes);
    print_row(out, "Peak heap", format_bytes, was->peak_bytes, is->peak_bytes);
    print_row(out, "Allocations", format_count, was->allocations, is->allocations);
}

static void append_change(GString *text, double change, const char *of_what)
{
    if (change >= 100)
        g_string_append_printf(text, "%.1f times the %s", change / 100 + 1, of_what);
    else if (ABS(change) < 0.5)
        g_string_append_printf(text, "the same %s", of_what);
    else
        g_string_append_printf(text, "%.0f%% %s %s", ABS(change), change < 0 ? "less" : "more",
                               of_what);
}

static void print_verdict(struct output *out, const struct latency *before,
                          const struct latency *after, const char *name)
{
    enum { SAME_WORK_PERCENT = 10 };
    const struct figures *was = &before->stats->all;
    const struct figures *is = &after->stats->all;
    g_autoptr(GString) text = g_string_new(NULL);
    double change;
    if (find_change(allocator_time(before), allocator_time(after), &change)) {
        g_string_printf(text, "In %s%s, the program took ", name ? "the run on " : "this run",
                        name ? name : "");
        append_change(text, change, "time in the allocator");
        if (find_change(was->peak_rss_bytes, is->peak_rss_bytes, &change))
            append_change(g_string_append(text, " and "), change, "RSS at its peak");
        g_string_append(text,
                        ". That time leaves out the clock's own cost, and varies from run to run.");
    }
    if (find_change(was->allocations, is->allocations, &change) && ABS(change) > SAME_WORK_PERCENT)
        g_string_append(text, " The runs did not make the same number of allocations.");
    if (text->len)
        print_sentence(out, g_strchug(text->str), 0);
}

static void append_pair(GArray *columns, GStringChunk *headings, const char *name,
                        const struct distribution *before, const struct distribution *after)
{
    static const struct distribution none;
    g_autofree char *was = g_strconcat(name, " was", NULL);
    const struct distribution_column pair[] = {
        {g_string_chunk_insert(headings, was), before ? before : &none}, {name, after}};
    g_array_append_vals(columns, pair, G_N_ELEMENTS(pair));
}

static void print_pairs(struct output *out, const struct latency *before,
                        const struct latency *after)
{
    g_autoptr(GArray) columns = g_array_new(false, false, sizeof(struct distribution_column));
    g_autoptr(GStringChunk) headings = g_string_chunk_new(256);
    if (before->timed && after->timed)
        append_pair(columns, headings, "all", &before->all_calls, &after->all_calls);
    for (unsigned i = 0; before->timed && i < after->calls->len; i++) {
        const struct call_time *time = &g_array_index(after->calls, struct call_time, i);
        append_pair(columns, headings, trace_call_name(time->call),
                    latency_of_call(before, time->call), &time->distribution);
    }
    FOR_EACH (const struct span_time, time, after->spans)
        append_pair(columns, headings, time->name->text, latency_of_span(before, time->name->text),
                    &time->whole);
    print_heading(out, "Each beside what it was", 0, 0, "");
    print_distributions(out, "count", (const struct distribution_column *)columns->data,
                        columns->len);
}

void print_latency_comparison(struct output *out, const struct latency *before,
                              const struct latency *after, const char *baseline,
                              const char *allocator)
{
    print_heading(out, allocator ? "Allocators compared" : "Against the baseline", 0, 0, "");
    print_names(out, baseline, allocator ? allocator : "this run");
    print_summary(out, before, after);
    print_verdict(out, before, after, allocator);
    print_pairs(out, before, after);
}
