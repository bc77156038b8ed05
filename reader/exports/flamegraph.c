#include "reader/exports/export.h"
#include "reader/views/diff.h"
#include "reader/views/flame_graph.h"
#include "reader/views/processes.h"

enum { COMMAND_COLUMNS = 56 };

static char *title_of(const struct export_job *job, const struct metric *metric)
{
    struct stats *stats = stats_new(job->tally, false);
    const struct process_stats *first = stats_first_process(stats);
    g_autofree char *command =
        first ? process_label(job->trace, first->process, COMMAND_COLUMNS) : g_strdup("no process");
    stats_free(stats);
    return g_strdup_printf("%s%s: %s", metric->title, job->baseline ? ", compared" : "", command);
}

static void draw_profile(const struct export_job *job, const struct profile *profile,
                         struct tree_shape shape, const char *title)
{
    size_t count;
    g_autofree struct code_node *root =
        code_tree_new(profile->main.sites, analysis_folding(job->analysis), shape, &count);
    print_flame_graph(job->out, &(struct flame_captions){title, profile->headline, profile->caveat},
                      profile->metric, root, count, false);
}

static void draw_changes(const struct export_job *job, const struct profile *profile,
                         struct tree_shape shape, const char *title)
{
    struct comparison comparison = {{job->baseline_profile, profile},
                                    counterparts_new(job->baseline, job->analysis)};
    size_t count;
    g_autofree struct code_node *root = change_tree_new(&comparison, shape, &count);
    g_autofree char *summary = describe_comparison(&comparison);
    const char *caveat = profile->caveat ? profile->caveat : job->baseline_profile->caveat;
    print_flame_graph(job->out, &(struct flame_captions){title, summary, caveat}, profile->metric,
                      root, count, true);
}

static bool write_flame_graph(struct export_job *job, GError **error)
{
    struct profile *profile = export_read_profile(job, error);
    if (!profile)
        return false;
    struct tree_shape shape = {GRAIN_FUNCTION, TOP_DOWN, profile->metric->order, 0};
    g_autofree char *title = title_of(job, profile->metric);
    (job->baseline ? draw_changes : draw_profile)(job, profile, shape, title);
    profile_free(profile);
    return true;
}

const struct export_format flamegraph_format = {
    .name = "flamegraph",
    .summary = "A picture of a metric by call stack, or of a diff",
    .extensions = {".svg"},
    .options = EXPORT_TAKES_METRIC | EXPORT_TAKES_BASELINE,
    .write = write_flame_graph,
};
