#include "reader/sql/database.h"

#include <errno.h>
#include <unistd.h>

#include "reader/base/error.h"
#include "reader/base/messages.h"
#include "reader/sql/block_table.h"
#include "reader/sql/tables.h"

enum { INSTRUCTIONS_BETWEEN_PROGRESS = 100000 };

/* Nothing here need survive a crash. The cache, in KiB, is also the piece that is sorted at
 * once, and a sort is several times faster if that fits in the processor's. */
static const char settings[] = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; "
                               "PRAGMA cache_size = -1024; BEGIN";

struct database {
    sqlite3 *connection;
    sqlite3_stmt *query; /* NULL for a file */
    int fd;              /* of the file, which has no name; or -1 */
    bool hides_progress; /* the bar would be mixed into the rows */
    struct tables tables;
    struct block_table block_table;

    struct analysis *analysis;
    struct block_store *store;
    struct block_columns columns;
};

bool database_is_available(G_GNUC_UNUSED GError **error)
{
    return true;
}

static bool check(const struct database *database, int status, GError **error)
{
    return status == SQLITE_OK || fail(error, "%s", sqlite3_errmsg(database->connection));
}

static bool execute(struct database *database, const char *script, GError **error)
{
    return check(database, sqlite3_exec(database->connection, script, NULL, NULL, NULL), error);
}

/* Preparing. */

/* Without a path, SQLite keeps in a temporary file what outgrows its cache. */
static bool open_connection(struct database *database, bool is_file, GError **error)
{
    g_autofree char *path = NULL;
    if (is_file && (database->fd = g_file_open_tmp("tracereader-XXXXXX", &path, error)) < 0)
        return false;
    int status = sqlite3_open_v2(path ? path : "", &database->connection,
                                 SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    bool opened = check(database, status, error) && execute(database, settings, error);
    if (path)
        unlink(path);
    return opened;
}

static bool prepare_query(struct database *database, const char *query, GError **error)
{
    const char *rest;
    int status = sqlite3_prepare_v2(database->connection, query, -1, &database->query, &rest);
    if (!check(database, status, error))
        return false;
    if (!database->query)
        return fail(error, "the query is empty");
    if (!sqlite3_stmt_readonly(database->query) || !sqlite3_column_count(database->query))
        return fail(error, "a query can only read; 'export --format sqlite' makes a database");
    sqlite3_stmt *second = NULL;
    status = sqlite3_prepare_v2(database->connection, rest, -1, &second, NULL);
    bool has_more = status != SQLITE_OK || second;
    sqlite3_finalize(second);
    return !has_more || fail(error, "give one statement at a time");
}

struct database *database_new(const char *query, GError **error)
{
    struct database *database = g_new0(struct database, 1);
    database->fd = -1;
    bool ready =
        open_connection(database, !query, error) &&
        check(database, tables_init(&database->tables, database->connection, query), error) &&
        check(database,
              block_table_register(&database->block_table, database->connection,
                                   query ? "blocks" : "stored_blocks"),
              error) &&
        (!query || prepare_query(database, query, error));
    if (!ready)
        g_clear_pointer(&database, database_free);
    return database;
}

void database_free(struct database *database)
{
    sqlite3_finalize(database->query);
    if (database->tables.connection)
        tables_clear(&database->tables);
    sqlite3_close(database->connection);
    block_table_clear(&database->block_table);
    g_clear_pointer(&database->store, block_store_free);
    if (database->fd >= 0)
        close(database->fd);
    g_free(database);
}

/* Filling. */

bool database_follow(struct database *database, struct analysis *analysis, GError **error)
{
    database->analysis = analysis;
    database->store = block_store_new(analysis->stream, error);
    tables_follow(&database->tables, analysis->stream);
    return database->store != NULL;
}

static void note_missing_rows(struct trace *trace, unsigned gaps)
{
    if (gaps & GAP_HEAP_MODE)
        trace_note(trace, "heap mode leaves no rows in 'blocks': trace in full mode");
    if (gaps & GAP_SAMPLED)
        trace_note(trace, "'blocks' holds only samples while sampling: multiply by 'weight'");
    if (gaps & (GAP_LOST | GAP_DAMAGED | GAP_PAUSED | GAP_COUNTERS))
        trace_note(trace, "rows are missing, and a block whose 'fate' is 'unknown' may have been "
                          "freed though its 'freed_ns' is NULL");
}

static int show_progress(void *state)
{
    struct database *database = state;
    if (database->hides_progress)
        return 0;
    progress_show_work(database->query ? "Querying" : "Writing", database->block_table.rows_read,
                       database->store->count);
    return 0;
}

bool database_finish(struct database *database, const GPtrArray *gaps, GError **error)
{
    if (!block_store_seal(database->store, error))
        return false;
    block_columns_init(&database->columns, database->store, analysis_folding(database->analysis));
    database->block_table.columns = &database->columns;

    struct stats *stats = stats_new(database->analysis->tally, true);
    struct trace *trace = stream_trace(database->analysis->stream);
    note_missing_rows(trace, stats->all.gaps);
    g_autoptr(GPtrArray) notes = g_ptr_array_new();
    g_ptr_array_extend(notes, (GPtrArray *)gaps, NULL, NULL);
    g_ptr_array_extend(notes, trace->notes, NULL, NULL);
    tables_finish(&database->tables, stats, &database->columns, notes);
    stats_free(stats);
    if (database->tables.failure)
        return fail(error, "cannot fill the tables: %s", database->tables.failure);
    sqlite3_progress_handler(database->connection, INSTRUCTIONS_BETWEEN_PROGRESS, show_progress,
                             database);
    return true;
}

/* Answering. */

/* A blob is given as its bytes up to the first zero. */
static struct sql_value value_of_column(sqlite3_stmt *query, int column)
{
    switch (sqlite3_column_type(query, column)) {
    case SQLITE_NULL:
        return SQL_NO_VALUE;
    case SQLITE_INTEGER:
        return sql_integer(sqlite3_column_int64(query, column));
    case SQLITE_FLOAT:
        return sql_real(sqlite3_column_double(query, column));
    default:
        return sql_text((const char *)sqlite3_column_text(query, column));
    }
}

bool database_run_query(struct database *database, row_taker *take, void *state, GError **error)
{
    sqlite3_stmt *query = database->query;
    int count = sqlite3_column_count(query);
    g_autofree struct sql_value *values = g_new(struct sql_value, count);
    for (int i = 0; i < count; i++)
        values[i] = sql_text(sqlite3_column_name(query, i));
    int status = SQLITE_DONE;
    uint64_t rows = 0;
    while (take(state, values, (unsigned)count) && (status = sqlite3_step(query)) == SQLITE_ROW) {
        if (++rows == ROWS_WITH_PROGRESS) {
            progress_end();
            database->hides_progress = true;
        }
        for (int i = 0; i < count; i++)
            values[i] = value_of_column(query, i);
    }
    progress_end();
    return status == SQLITE_ROW || status == SQLITE_DONE || check(database, status, error);
}

bool database_write(struct database *database, struct output *out, GError **error)
{
    g_autofree char *script =
        g_strdup_printf("CREATE TABLE blocks (%s); INSERT INTO blocks SELECT * FROM stored_blocks; "
                        "COMMIT",
                        block_column_definitions);
    bool written = execute(database, script, error);
    progress_end();
    char buffer[OUTPUT_BUFFER_SIZE];
    for (ssize_t size; written && (size = read(database->fd, buffer, sizeof buffer)) != 0;) {
        if (size < 0)
            return fail(error, "cannot read the database back: %s", g_strerror(errno));
        output_bytes(out, buffer, (size_t)size);
    }
    return written;
}
