/* The ordinary tables beside `blocks`: their schema, and their rows. docs/sql.md describes them. */
#pragma once

#include <sqlite3.h>

#include "reader/analyses/analysis.h"
#include "reader/sql/block_columns.h"

enum table_id {
    TABLE_PROCESSES,
    TABLE_THREADS,
    TABLE_STACKS,
    TABLE_CODES,
    TABLE_STACK_CODES,
    TABLE_MAPPINGS,
    TABLE_SPANS,
    TABLE_COUNTERS,
    TABLE_RSS,
    TABLE_NOTES,
    TABLE_COUNT
};

struct tables {
    sqlite3 *connection;
    sqlite3_stmt *inserts[TABLE_COUNT]; /* NULL for a table that is not wanted */
    char *failure;                      /* why an insert failed, after which none is tried */
    const struct stream *stream;
    GHashTable *stacks; /* the set of those that rows refer to */
};

/* Creates the tables and views. Only those that `query` may read will get rows; with NULL, all.
 * Returns SQLite's status; clear them in any case. */
int tables_init(struct tables *tables, sqlite3 *connection, const char *query);
void tables_clear(struct tables *tables);

/* Becomes a consumer of the stream. */
void tables_follow(struct tables *tables, struct stream *stream);

/* Adds the rows that are known only when the stream has finished. `notes` holds raw text. */
void tables_finish(struct tables *tables, const struct stats *stats, struct block_columns *columns,
                   const GPtrArray *notes);
