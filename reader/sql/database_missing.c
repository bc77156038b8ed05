/* For a build without SQLite, in which no database is ever made. */
#include "reader/base/error.h"
#include "reader/sql/database.h"

bool database_is_available(GError **error)
{
    return fail(error, "this tracereader was built without SQLite: install libsqlite3-dev or "
                       "sqlite-devel, 3.38 or newer, and build it again");
}

struct database *database_new(G_GNUC_UNUSED const char *query, GError **error)
{
    database_is_available(error);
    return NULL;
}

void database_free(G_GNUC_UNUSED struct database *database)
{
    g_assert_not_reached();
}

bool database_follow(G_GNUC_UNUSED struct database *database,
                     G_GNUC_UNUSED struct analysis *analysis, G_GNUC_UNUSED GError **error)
{
    g_assert_not_reached();
}

bool database_finish(G_GNUC_UNUSED struct database *database, G_GNUC_UNUSED const GPtrArray *gaps,
                     G_GNUC_UNUSED GError **error)
{
    g_assert_not_reached();
}

bool database_run_query(G_GNUC_UNUSED struct database *database, G_GNUC_UNUSED row_taker *take,
                        G_GNUC_UNUSED void *state, G_GNUC_UNUSED GError **error)
{
    g_assert_not_reached();
}

bool database_write(G_GNUC_UNUSED struct database *database, G_GNUC_UNUSED struct output *out,
                    G_GNUC_UNUSED GError **error)
{
    g_assert_not_reached();
}
