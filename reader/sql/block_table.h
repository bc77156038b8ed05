/* The stored blocks as a virtual table, since inserting millions of rows would take ten times as
 * long as reading the trace. It spares SQLite the sorting for a GROUP BY of call sites, stacks or
 * threads, and indexes a column when a join needs that. */
#pragma once

#include <sqlite3.h>

#include "reader/sql/block_columns.h"

struct block_table {
    struct block_columns *columns; /* NULL until the blocks have been read; a query needs them */
    uint64_t rows_read;            /* by all queries so far */
    GArray *indexes[COLUMN_COUNT];
};

/* Makes it the table `name` of the connection, which it must outlast. `table` starts as zeros. */
int block_table_register(struct block_table *table, sqlite3 *connection, const char *name);
void block_table_clear(struct block_table *table);
