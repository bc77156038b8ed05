/* The tables of `query`, as a database file. */
#include "reader/exports/export.h"
#include "reader/sql/database.h"
#include "reader/views/gaps.h"

static bool fill(struct database *database, struct export_job *job, struct analysis *analysis,
                 GError **error)
{
    if (!database_follow(database, analysis, error))
        return false;
    export_read(job);
    g_autoptr(GPtrArray) gaps = describe_gaps_of(job->tally);
    return database_finish(database, gaps, error);
}

static bool write_sqlite(struct export_job *job, GError **error)
{
    struct database *database = database_new(NULL, error);
    if (!database)
        return false;
    struct analysis *analysis = analysis_new(job->stream, job->symbols, job->settings->call_sites);
    bool written =
        fill(database, job, analysis, error) && database_write(database, job->out, error);
    database_free(database);
    return written;
}

const struct export_format sqlite_format = {
    .name = "sqlite",
    .summary = "The tables of 'query', for any SQL tool",
    .extensions = {".sqlite", ".sqlite3", ".db"},
    .options = EXPORT_TAKES_CALL_SITES | EXPORT_TAKES_FOLLOW,
    .binary = true,
    .is_available = database_is_available,
    .write = write_sqlite,
};
