#include "reader/views/collector.h"

#include "reader/base/containers.h"
#include "reader/base/units.h"
#include "reader/views/distributions.h"
#include "reader/views/headings.h"
#include "reader/views/site_json.h"

enum { MOST_DOMAINS_SHOWN = 128 };

static void print_domains(struct output *out, const struct trace *trace,
                          const struct collector_figures *figures)
{
    unsigned shown = MIN(figures->domains->len, MOST_DOMAINS_SHOWN);
    print_heading(out, "Share of each domain's time", shown, figures->domains->len, " domains");
    output_styled(out, STYLE_FAINT, "     paused    observed    share       pauses  domain");
    output_char(out, '\n');
    for (unsigned i = 0; i < shown; i++) {
        const struct domain_time *time = &g_array_index(figures->domains, struct domain_time, i);
        output_printf(out, "%11s %11s %8s %12s  %d of pid %d\n",
                      format_duration(time->pause_ns).text, format_duration(time->observed_ns).text,
                      format_percentage(time->pause_ns, time->observed_ns).text,
                      format_count(time->pauses).text, time->thread->tid - FIRST_DOMAIN_TID,
                      trace_process(trace, time->thread->process)->pid);
    }
}

static void print_totals(struct output *out, const struct collector_figures *figures)
{
    const char *bound = figures->has_gaps ? "at least " : "";
    print_heading(out, "Allocated on OCaml's heap", 0, 0, "");
    output_printf(out, "  minor     %s%s\n", bound, format_bytes(figures->minor_bytes).text);
    output_printf(out, "  promoted  %s%s (%s of minor)\n", bound,
                  format_bytes(figures->promoted_bytes).text,
                  format_percentage(figures->promoted_bytes, figures->minor_bytes).text);
    if (figures->has_major)
        output_printf(out, "  major     at least %s, with what was promoted\n",
                      format_bytes(figures->major_bytes).text);
    else
        output_text(out, "  major     unknown: only major slices since OCaml 5.3 report it\n");
}

void print_collector(struct output *out, const struct trace *trace,
                     const struct collector_figures *figures)
{
    print_heading(out, "Collector pauses", 0, 0, "");
    print_distributions(out, "pauses", &(struct distribution_column){"all", &figures->pauses}, 1);
    if (figures->cut_pauses)
        output_printf(out, "Not counted: %s without a beginning or an end.\n",
                      format_count(figures->cut_pauses).text);
    print_domains(out, trace, figures);
    print_totals(out, figures);
}

static void write_domain(struct json *json, const struct trace *trace,
                         const struct domain_time *time)
{
    json_open(json, NULL, '{');
    json_signed(json, "pid", trace_process(trace, time->thread->process)->pid);
    json_signed(json, "domain", time->thread->tid - FIRST_DOMAIN_TID);
    json_unsigned(json, "count", time->pauses);
    json_unsigned(json, "total_ns", time->pause_ns);
    json_unsigned(json, "observed_ns", time->observed_ns);
    json_share(json, time->pause_ns, time->observed_ns);
    json_close(json, '}');
}

void json_collector(struct json *json, const struct trace *trace,
                    const struct collector_figures *figures)
{
    if (!figures->domains->len) {
        json_null(json, "collector");
        return;
    }
    json_open(json, "collector", '{');
    json_open(json, "pauses", '{');
    json_distribution(json, &figures->pauses);
    json_unsigned(json, "cut", figures->cut_pauses);
    json_close(json, '}');
    json_open(json, "domains", '[');
    FOR_EACH (const struct domain_time, time, figures->domains)
        write_domain(json, trace, time);
    json_close(json, ']');
    bool known = !figures->has_gaps;
    json_unsigned_or_null(json, "minor_bytes", known, figures->minor_bytes);
    json_unsigned_or_null(json, "promoted_bytes", known, figures->promoted_bytes);
    json_unsigned_or_null(json, "major_bytes_at_least", figures->has_major, figures->major_bytes);
    json_close(json, '}');
}
