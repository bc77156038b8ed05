/* The columns of the table `blocks`, and their values in a stored row. */
#pragma once

#include "reader/analyses/code/folding.h"
#include "reader/sql/block_store.h"
#include "reader/sql/value.h"

enum block_column {
    COLUMN_PID,
    COLUMN_TID,
    COLUMN_ADDRESS,
    COLUMN_SIZE,
    COLUMN_FUNCTION,
    COLUMN_FILE,
    COLUMN_LINE,
    COLUMN_MODULE,
    COLUMN_STACK_ID,
    COLUMN_ALLOCATED_NS,
    COLUMN_FREED_NS,
    COLUMN_FATE,
    COLUMN_FREE_TID,
    COLUMN_FREE_STACK_ID,
    COLUMN_SPAN_ID,
    COLUMN_WEIGHT,
    COLUMN_PROCESS_ID,
    COLUMN_THREAD_ID,
    COLUMN_COUNT
};

/* In that order, as CREATE TABLE takes them. */
extern const char block_column_definitions[];

/* Whether all blocks of one origin have the same value in it. */
bool column_is_of_origin(int column);

bool column_holds_text(int column);

/* A line of code in the four columns from COLUMN_FUNCTION, which other tables have too. */
enum { CODE_COLUMNS = 4 };

struct block_columns {
    const struct block_store *store;
    struct folding *folding;
    GArray *codes;             /* struct sql_value[CODE_COLUMNS], by id; NULLs until needed */
    GStringChunk *texts;       /* those that had to be made valid UTF-8 */
    const struct code **sites; /* by origin; NULL until needed */
    bool *knows_survivors;     /* by process */
};

/* Once the store is sealed. `folding` has learnt all that it will. */
void block_columns_init(struct block_columns *columns, const struct block_store *store,
                        struct folding *folding);

/* Texts are valid UTF-8, and last as long as the stream. For a column of the origin, the
 * rest of `row` is not read. */
struct sql_value block_value(struct block_columns *columns, const struct block_row *row,
                             int column);

/* CODE_COLUMNS values, which last until the next call. `code` may be NULL. */
const struct sql_value *code_values(struct block_columns *columns, const struct code *code);
