/* The dashboard's page, with its data, as one file. */
#include "reader/dashboard/dashboard.h"
#include "reader/dashboard/page.h"
#include "reader/exports/export.h"

static bool write_html(struct export_job *job, G_GNUC_UNUSED GError **error)
{
    struct dashboard *dashboard =
        dashboard_new(job->stream, job->symbols, *job->settings->call_sites);
    export_read(job);
    dashboard_finish(dashboard);

    struct output *json = output_new_in_memory();
    dashboard_write_snapshot(dashboard, json);
    g_autoptr(GBytes) snapshot = output_free_to_bytes(json);
    dashboard_free(dashboard);
    page_write(job->out, snapshot);
    return true;
}

const struct export_format html_format = {
    .name = "html",
    .summary = "The page of 'serve' as one file, to attach to a bug report",
    .extensions = {".html", ".htm"},
    .options = EXPORT_TAKES_CALL_SITES,
    .is_available = page_is_available,
    .write = write_html,
};
