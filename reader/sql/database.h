/* A trace as SQLite tables, for one query or for a file:
 *
 *     database_new(); database_follow(); read the stream to its end; database_finish();
 *     database_run_query() or database_write(); database_free().
 *
 * Rows wait in temporary files, and a query's database fills only the tables that it reads. */
#pragma once

#include "reader/analyses/analysis.h"
#include "reader/base/output.h"
#include "reader/sql/value.h"

/* False, with what to install, in a build without SQLite. */
bool database_is_available(GError **error);

/* `query` is one statement that only reads, or NULL for a file. Bad SQL fails here, with SQLite's
 * message, so before any source is read. */
struct database *database_new(const char *query, GError **error);
void database_free(struct database *database);

/* Before the first event. The analysis is used until the last call but database_free(). */
bool database_follow(struct database *database, struct analysis *analysis, GError **error);

/* `gaps` are sentences on what the trace lacks. What they mean for the tables becomes a note of
 * the trace's, and both go into the table `notes`. */
bool database_finish(struct database *database, const GPtrArray *gaps, GError **error);

/* Gets the columns' names first, and then each row. The values last until it returns. False stops
 * the query. */
typedef bool row_taker(void *state, const struct sql_value *values, unsigned count);

/* Progress is shown until this many rows have come, so the taker holds those back. */
enum { ROWS_WITH_PROGRESS = 1000 };

bool database_run_query(struct database *database, row_taker *take, void *state, GError **error);
bool database_write(struct database *database, struct output *out, GError **error);
