#include "reader/base/containers.h"
#include "reader/views/block_stories.h"
#include "reader/views/holders.h"
#include "reader/views/profile_table.h"
#include "reader/views/report.h"
#include "reader/views/rss_parts.h"
#include "reader/views/site_json.h"
#include "reader/views/stacks.h"

enum { TIMELINE_POINTS = 200 };

struct document {
    struct json json;
    struct analysis *analysis;
    const struct report_layout *layout;
    struct stack_printer *printer;
};

static void json_set_apart(struct document *document, const char *key,
                           const struct profile *profile, const struct site_list *list)
{
    json_open(&document->json, key, '{');
    json_amount(&document->json, list->total);
    json_sites(&document->json, "sites", list->sites, document->layout->top, document->printer,
               profile);
    json_close(&document->json, '}');
}

static void json_merged(struct document *document, const struct profile *profile)
{
    struct json *json = &document->json;
    g_autoptr(GPtrArray) groups =
        site_groups_new(profile->metric, profile->main.sites, analysis_folding(document->analysis),
                        document->layout->merging);
    json_open(json, "merged", '[');
    for (unsigned i = 0; i < rows_to_show(document->layout->top, groups->len); i++) {
        const struct site_group *group = groups->pdata[i];
        json_open(json, NULL, '{');
        json_amount(json, group->amount);
        json_quantities(json, profile->metric->details, group->details, true);
        json_code(json, group->code);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_branches(struct json *json, const char *key, const struct code_node *parent,
                          uint64_t top)
{
    json_open(json, key, '[');
    const struct code_node *node = parent->first_child;
    for (uint64_t shown = 0; node && (!top || shown < top); node = node->next_sibling, shown++) {
        json_open(json, NULL, '{');
        json_amount(json, node->total);
        json_code(json, node->code);
        json_branches(json, "children", node, top);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_tree(struct document *document, const struct profile *profile)
{
    g_autofree struct code_node *root =
        code_tree_new(profile->main.sites, analysis_folding(document->analysis),
                      shape_of_layout(document->layout, profile->metric), NULL);
    json_branches(&document->json, "tree", root, document->layout->top);
}

static void json_folded(struct json *json, struct folding *folding)
{
    static const char *const reasons[] = {
        [FOLDED_KNOWN] = "known", [FOLDED_NAMED] = "named", [FOLDED_FOUND] = "found"};
    g_autoptr(GPtrArray) wrappers = folding_list(folding);
    json_open(json, "folded", '[');
    for (unsigned i = 0; i < wrappers->len; i++) {
        json_open(json, NULL, '{');
        json_code(json, wrappers->pdata[i]);
        json_string(json, "reason", reasons[folding_reason(folding, wrappers->pdata[i])]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_timeline(struct json *json, struct timeline *timeline, bool known)
{
    g_autoptr(GArray) points = timeline_points(timeline, known ? TIMELINE_POINTS : 0);
    bool knows_mapped = timeline_knows_mapped(timeline);
    json_open(json, "timeline", '[');
    FOR_EACH (const struct timeline_point, point, points) {
        uint64_t rss = point->highest[MEMORY_RSS];
        json_open(json, NULL, '{');
        json_unsigned(json, "time_ns", point->end_ns);
        json_unsigned(json, "heap_bytes", point->highest[MEMORY_HEAP]);
        json_unsigned_or_null(json, "mapped_bytes", knows_mapped, point->highest[MEMORY_MAPPED]);
        json_unsigned_or_null(json, "rss_bytes", rss != 0, rss);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_profile(struct document *document, const struct profile *profile)
{
    struct json *json = &document->json;
    const struct metric *metric = profile->metric;
    bool known = profile->certainty != ANSWER_UNKNOWN;
    json_string(json, "metric", metric->name);
    json_certainty(json, profile);
    if (metric == &rss_metric)
        json_rss_parts(json, &profile->rss,
                       &stream_rss_splits(document->analysis->stream)->latest.parts);
    else
        json_unsigned_or_null(json, "bytes", known, profile->main.total.bytes);
    json_unsigned_or_null(json, "blocks", known, profile->main.total.blocks);
    if (profile->margin)
        json_unsigned(json, "peak_margin", profile->margin);
    json_unsigned_or_null(json, "site_count", known, profile->main.sites->len);
    json_quantities(json, metric->facts, profile->facts, known);
    json_sites(json, "sites", profile->main.sites, document->layout->top, document->printer,
               profile);
    if (metric == &leaks_metric && known) {
        json_set_apart(document, "runtime", profile, &profile->runtime);
        json_set_apart(document, "suppressed", profile, &profile->suppressed);
    }
    if (metric == &unreachable_metric && known) {
        json_set_apart(document, "suppressed", profile, &profile->suppressed);
        json_set_apart(document, "unjoined_threads", profile, &profile->unjoined);
    }
    if (metric == &holders_metric)
        json_holders(json, document->analysis, document->printer, document->layout->top);
    json_profile_table(json, profile);
    if (document->layout->is_tree)
        json_tree(document, profile);
    else if (document->layout->merging != MERGE_STACK)
        json_merged(document, profile);
}

static struct document begin_document(struct output *out, struct analysis *analysis,
                                      const struct report_layout *layout)
{
    struct document document = {
        {.out = out}, analysis, layout, stack_printer_new(analysis->trace, analysis->symbols)};
    struct stats *stats = stats_new(analysis->tally, false);
    json_open(&document.json, NULL, '{');
    if (layout->bad_frees)
        json_bad_frees(&document.json, analysis->trace, analysis->symbols, layout->bad_frees);
    json_bool(&document.json, "complete", figures_are_complete(&stats->all));
    json_bool(&document.json, "sampled", stats->all.gaps & GAP_SAMPLED);
    stats_free(stats);
    return document;
}

static void end_document(struct document *document)
{
    if (document->layout->is_tree || document->layout->merging != MERGE_STACK)
        json_folded(&document->json, analysis_folding(document->analysis));
    json_close(&document->json, '}');
    json_end_line(&document->json);
    stack_printer_free(document->printer);
}

void print_report_json(struct output *out, struct analysis *analysis, const struct profile *profile,
                       const struct report_layout *layout)
{
    struct document document = begin_document(out, analysis, layout);
    json_profile(&document, profile);
    if (profile->metric->shows_timeline)
        json_timeline(&document.json, analysis->timeline, profile->certainty != ANSWER_UNKNOWN);
    end_document(&document);
}

void print_overview_json(struct output *out, struct analysis *analysis,
                         const struct report_layout *layout)
{
    struct document document = begin_document(out, analysis, layout);
    for (const struct metric *const *metric = overview_metrics; *metric; metric++) {
        struct profile *profile = analysis_profile(analysis, *metric);
        json_open(&document.json, (*metric)->name, '{');
        json_profile(&document, profile);
        json_close(&document.json, '}');
        profile_free(profile);
    }
    end_document(&document);
}
