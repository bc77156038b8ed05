/* The dashboard's page, with its data, as one file. */
#include "reader/dashboard/dashboard.h"
#include "reader/dashboard/page.h"
#include "reader/exports/export.h"

static void embed_whole(GString *data, struct dashboard *dashboard)
{
    struct output *json = output_new_in_memory();
    dashboard_write_snapshot(dashboard, json);
    g_autoptr(GBytes) snapshot = output_free_to_bytes(json);
    page_embed(data, NULL, snapshot);
}

static void embed_process(GString *data, struct dashboard *dashboard, const struct process *process)
{
    struct short_text key = dashboard_process_key(process);
    struct output *json = output_new_in_memory();
    bool has_page = dashboard_write_process(dashboard, key.text, json);
    g_autoptr(GBytes) snapshot = output_free_to_bytes(json);
    if (has_page)
        page_embed(data, key.text, snapshot);
}

/* These judge a stack by any of its frames. */
static bool needs_whole_stacks(const struct export_job *job)
{
    const struct analysis_settings *settings = job->settings->call_sites;
    return settings->suppressions || settings->folding.functions ||
           stream_filter(job->stream)->settings.functions;
}

/* The page's analyses take a kibibyte for each stack, so a recording is first read for which stacks
 * matter. NULL if all of them are kept. */
static struct pruning *prune(struct export_job *job)
{
    if (needs_whole_stacks(job) || !export_plan_second_reading(job))
        return NULL;
    struct stack_survey *survey = stack_survey_new(job->stream);
    export_read(job);
    export_rewind(job);
    struct pruning *pruning = prune_stacks(stream_owner(job->stream), job->trace, job->symbols,
                                           &job->settings->call_sites->folding, survey);
    stack_survey_free(survey);
    job->new_stacks = pruning ? pruning->new_stacks : NULL;
    return pruning;
}

static bool write_html(struct export_job *job, G_GNUC_UNUSED GError **error)
{
    struct pruning *pruning = prune(job);
    struct dashboard *dashboard =
        dashboard_new(job->stream, job->symbols, *job->settings->call_sites, pruning);
    export_read(job);
    dashboard->phase = DASHBOARD_FINISHED;

    g_autoptr(GString) data = g_string_new(NULL);
    embed_whole(data, dashboard);
    for (uint32_t id = 0; id < job->trace->processes->len; id++)
        if (process_histories_find(dashboard->processes, id))
            embed_process(data, dashboard, trace_process(job->trace, id));
    page_write(job->out, data);
    return true;
}

const struct export_format html_format = {
    .name = "html",
    .summary = "The page of 'serve' as one file, to attach to a bug report",
    .extensions = {".html", ".htm"},
    .options = EXPORT_TAKES_CALL_SITES,
    .inspection = DASHBOARD_INSPECTION,
    .is_available = page_is_available,
    .write = write_html,
};
