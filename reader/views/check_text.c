#include "reader/base/units.h"
#include "reader/views/check.h"
#include "reader/views/gaps.h"
#include "reader/views/processes.h"

enum { MOST_FINDINGS = 3, LABEL_COLUMNS = 48, STATUS_COLUMNS = 8 };

struct page {
    struct output *out;
    struct analysis *analysis;
    const struct verdict *verdict;
    const struct report_layout *layout;
};

static struct short_text format_value(enum limit limit, uint64_t value)
{
    return limit == LIMIT_ALLOCATIONS ? format_count(value) : format_bytes(value);
}

static void print_process(const struct page *page, const struct process *process)
{
    g_autofree char *label = process_label(page->analysis->trace, process, LABEL_COLUMNS);
    output_printf(page->out, "%s (pid %d)", label, process->pid);
}

static void print_offence(const struct page *page, enum limit limit, const struct finding *finding)
{
    static const char *const deeds[LIMIT_COUNT][2] = {{"leaked", ""},
                                                      {"still had", " allocated"},
                                                      {"had a heap of", ""},
                                                      {"had an RSS of", ""},
                                                      {"made", " allocations"}};
    struct output *out = page->out;
    output_style(out, STYLE_WARNING);
    print_process(page, finding->process);
    output_printf(out, " %s %s%s, which is %s too %s.",
                  finding->unscanned ? "may have leaked" : deeds[limit][0],
                  format_value(limit, finding->value).text, deeds[limit][1],
                  format_value(limit, finding->value - finding->allowed).text,
                  limit == LIMIT_ALLOCATIONS ? "many" : "much");
    output_style(out, STYLE_PLAIN);
    if (page->verdict->limits.baseline)
        output_printf(out, "\nThe baseline had %s. Only the functions that have more are listed.",
                      format_value(limit, finding->before).text);
    output_char(out, '\n');
    if (finding->sites && finding->sites->main.sites->len + finding->sites->unjoined.sites->len)
        print_report_sites(out, page->analysis, finding->sites, page->layout);
    else if (limit == LIMIT_RSS)
        output_text(out, "The traced heap does not explain that: try 'report --by mapped'.\n");
    output_char(out, '\n');
}

static void print_offences(const struct page *page, enum limit limit)
{
    const GArray *findings = page->verdict->by_limit[limit].findings;
    for (unsigned i = 0; i < MIN(findings->len, MOST_FINDINGS); i++)
        if (!g_array_index(findings, struct finding, i).doubt)
            print_offence(page, limit, &g_array_index(findings, struct finding, i));
}

static void print_status(struct output *out, bool passes)
{
    output_styled_printf(out, passes ? STYLE_GOOD : STYLE_WARNING, "%-*s", STATUS_COLUMNS,
                         passes ? "ok" : "FAILED");
}

static void print_doubts(const struct page *page, const GArray *findings, unsigned first)
{
    unsigned end = MIN(findings->len, first + MOST_FINDINGS);
    for (unsigned i = first; i < end; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        output_printf(page->out, "%*sunknown for ", STATUS_COLUMNS, "");
        print_process(page, finding->process);
        output_printf(page->out, ": %s\n", finding->doubt);
    }
    if (end < findings->len)
        output_printf(page->out, "%*sand for %u more\n", STATUS_COLUMNS, "", findings->len - end);
}

static void print_allowance(struct output *out, const struct limits *limits, enum limit limit)
{
    output_printf(out, "--max-%s ", limit_name(limit));
    if (limits->most_growth[limit] > 0)
        output_printf(out, "%g%%", 100 * limits->most_growth[limit]);
    else
        output_text(out, format_value(limit, limits->most[limit]).text);
    if (limits->baseline)
        output_text(out, " over the baseline");
}

static void print_limit(const struct page *page, enum limit limit)
{
    struct output *out = page->out;
    const struct limit_verdict *result = &page->verdict->by_limit[limit];
    unsigned over = 0;
    while (over < result->findings->len &&
           !g_array_index(result->findings, struct finding, over).doubt)
        over++;
    print_status(out, limit_verdict_passes(result));
    print_allowance(out, &page->verdict->limits, limit);
    output_text(out, result->measured ? ": found " : ": could not be measured");
    if (result->measured)
        output_text(out, format_value(limit, result->largest).text);
    if (result->measured > 1)
        output_printf(out, " at most, in %u processes", result->measured);
    if (result->measured > 1 && over)
        output_printf(out, "; %u over the limit", over);
    output_char(out, '\n');
    if (result->unscanned) {
        g_autofree char *bound = g_strdup_printf(
            "That counts all that was still allocated in %s process%s without a scan: %s.",
            format_count(result->unscanned).text, result->unscanned == 1 ? "" : "es",
            result->why_unscanned);
        print_sentence(out, bound, STATUS_COLUMNS);
    }
    if (result->cautious) {
        g_autofree char *caveat = scan_survey_caveat(&(struct scan_survey){.is_cautious = true});
        print_sentence(out, caveat, STATUS_COLUMNS);
    }
    print_doubts(page, result->findings, over);
}

static GPtrArray *describe_unchecked(const struct verdict *verdict)
{
    GPtrArray *lines = describe_gaps(verdict->stats);
    if (verdict->lacks_status)
        g_ptr_array_add(lines, g_strdup("The exit status is not in the trace, and was not checked. "
                                        "It is for a program run by 'check' or 'record'."));
    return lines;
}

GPtrArray *describe_verdict_limits(const struct verdict *verdict)
{
    GPtrArray *lines = describe_unchecked(verdict);
    g_ptr_array_extend_and_steal(lines, filter_misses(verdict->stats->filter));
    return lines;
}

static void print_run(const struct page *page)
{
    struct output *out = page->out;
    const struct verdict *verdict = page->verdict;
    for (unsigned i = 0; i < verdict->failed_programs->len; i++) {
        print_status(out, false);
        print_process(page, verdict->failed_programs->pdata[i]);
        output_text(out, ": ");
        print_process_end(out, verdict->failed_programs->pdata[i]);
        output_char(out, '\n');
    }
    if (verdict->misses_processes) {
        print_status(out, false);
        output_text(out, verdict->stats->all.gaps ? "the trace does not cover the whole run\n"
                                                  : "the filters select no process\n");
    }
    for (unsigned i = 0; i < verdict->unseen_heaps->len; i++) {
        print_status(out, false);
        output_text(out, "a library's own heap cannot be judged; to do without, suppress leak:");
        output_safe(out, path_last_component(verdict->unseen_heaps->pdata[i]));
        output_char(out, '\n');
    }
    for (unsigned i = 0; i < verdict->filter_misses->len; i++) {
        print_status(out, false);
        output_safe(out, verdict->filter_misses->pdata[i]);
        output_char(out, '\n');
    }
    g_autoptr(GPtrArray) gaps = describe_unchecked(verdict);
    print_sentences(out, gaps);
}

static void print_no_leak(struct output *out, struct amount amount, const char *why)
{
    if (amount.blocks)
        output_printf(out, "%*snot counted: %s, %s\n", STATUS_COLUMNS, "",
                      format_amount(&leaks_metric, amount).text, why);
}

/* The verdict comes last, where a log is read first. */
void print_verdict_text(struct output *out, struct analysis *analysis,
                        const struct verdict *verdict, const struct report_layout *layout)
{
    const struct page page = {out, analysis, verdict, layout};
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        print_offences(&page, limit);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (verdict->limits.given[limit])
            print_limit(&page, limit);
        if (limit == LIMIT_LIVE) {
            print_no_leak(out, verdict->runtime, "the runtimes' own");
            print_no_leak(out, verdict->suppressed, "suppressed");
        }
    }
    print_run(&page);
    output_styled(out, STYLE_STRONG, verdict->passed ? "The check passed." : "The check failed.");
    output_char(out, '\n');
}
