#include "reader/sql/block_table.h"

#include <stdlib.h>

#include "reader/base/containers.h"

/* A plan's number is one of these, or else the column to look up. */
enum { PLAN_SCAN = -1, PLAN_BY_ORIGIN = -2 };

/* The text of PLAN_BY_ORIGIN has a letter for each column to sort by; a capital one descends. */
G_STATIC_ASSERT(COLUMN_COUNT <= 26);

enum { ROWS_BEFORE_READING = 1000000, ROWS_OF_A_KEY = 10 };

struct connected_table {
    sqlite3_vtab base;
    struct block_table *table;
};

/* Equal values have equal keys. SQLite compares each row again, so the reverse need not hold. */
struct index_entry {
    uint64_t key, position;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct block_table *table;
    int plan;
    GArray *origins; /* uint64_t, in the order of PLAN_BY_ORIGIN */
    uint64_t key;    /* that is looked up */
    size_t next;     /* in `origins`, or in the index */
    bool ended;
    uint64_t position;
    struct block_row row;
};

/* Planning. */

static int column_to_look_up(sqlite3_index_info *info)
{
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        sqlite3_value *constant;
        /* For a constant, one scan is cheaper than an index. */
        if (constraint->usable && constraint->op == SQLITE_INDEX_CONSTRAINT_EQ &&
            constraint->iColumn >= 0 && sqlite3_vtab_rhs_value(info, i, &constant) != SQLITE_OK &&
            !sqlite3_vtab_in(info, i, -1) &&
            sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY") == 0) {
            info->aConstraintUsage[i].argvIndex = 1;
            return constraint->iColumn;
        }
    }
    return PLAN_SCAN;
}

static void offer_order(sqlite3_index_info *info)
{
    g_autoptr(GString) letters = g_string_new(NULL);
    for (int i = 0; i < info->nOrderBy; i++) {
        const struct sqlite3_index_orderby *term = &info->aOrderBy[i];
        if (!column_is_of_origin(term->iColumn))
            return;
        g_string_append_c(letters, (char)((term->desc ? 'A' : 'a') + term->iColumn));
    }
    info->idxNum = PLAN_BY_ORIGIN;
    info->idxStr = sqlite3_mprintf("%s", letters->str);
    info->needToFreeIdxStr = info->orderByConsumed = true;
}

static int choose_plan(sqlite3_vtab *connected, sqlite3_index_info *info)
{
    const struct block_columns *columns = ((struct connected_table *)connected)->table->columns;
    uint64_t rows = (columns ? columns->store->count : 0) + ROWS_BEFORE_READING;
    info->idxNum = column_to_look_up(info);
    if (info->idxNum == PLAN_SCAN && info->nOrderBy)
        offer_order(info);
    /* An index costs memory, so a look-up is made to seem better only than repeated scans. */
    info->estimatedCost = (double)rows / (info->idxNum >= 0 ? 2 : 1);
    info->estimatedRows = info->idxNum >= 0 ? ROWS_OF_A_KEY : (sqlite3_int64)rows;
    return SQLITE_OK;
}

/* Orders and indexes. */

/* As SQLite does. Values of the origin are integers, texts or NULL. */
static int compare_values(struct sql_value a, struct sql_value b)
{
    if (a.type != b.type || a.type == SQL_NULL)
        return (int)a.type - (int)b.type;
    if (a.type == SQL_TEXT)
        return a.text == b.text ? 0 : strcmp(a.text, b.text);
    return (a.integer > b.integer) - (a.integer < b.integer);
}

struct ordering {
    struct block_columns *columns;
    const char *letters;
};

static int compare_origins(const void *left, const void *right, void *data)
{
    const struct ordering *ordering = data;
    struct block_row a = {.origin = *(const uint64_t *)left};
    struct block_row b = {.origin = *(const uint64_t *)right};
    for (const char *letter = ordering->letters; *letter; letter++) {
        int column = g_ascii_tolower(*letter) - 'a';
        int order = compare_values(block_value(ordering->columns, &a, column),
                                   block_value(ordering->columns, &b, column));
        if (order)
            return g_ascii_isupper(*letter) ? -order : order;
    }
    return 0;
}

static void sort_origins(GArray *origins, struct ordering ordering)
{
    g_array_set_size(origins, 0);
    for (uint64_t index = 0; index < ordering.columns->store->origins->len; index++)
        g_array_append_val(origins, index);
    g_array_sort_with_data(origins, compare_origins, &ordering);
}

static uint64_t key_of(struct sql_value value)
{
    if (value.type == SQL_TEXT)
        return g_str_hash(value.text);
    return (uint64_t)(value.type == SQL_REAL ? (int64_t)value.real : value.integer);
}

static uint64_t key_of_argument(sqlite3_value *argument, int column)
{
    if (column_holds_text(column))
        return key_of(sql_text((const char *)sqlite3_value_text(argument)));
    sqlite3_value_numeric_type(argument); /* converts a text, as the comparison will */
    return (uint64_t)sqlite3_value_int64(argument);
}

static const GArray *index_of(struct block_table *table, int column)
{
    if (table->indexes[column])
        return table->indexes[column];
    const struct block_store *store = table->columns->store;
    GArray *index = table->indexes[column] = g_array_new(false, false, sizeof(struct index_entry));
    for (struct block_row row = {0}; row.next < store->size;) {
        struct index_entry entry = {.position = row.next};
        block_store_read(store, entry.position, &row);
        struct sql_value value = block_value(table->columns, &row, column);
        entry.key = key_of(value);
        if (value.type != SQL_NULL)
            g_array_append_val(index, entry);
    }
    array_sort_ascending(index, offsetof(struct index_entry, key));
    return index;
}

static size_t first_entry_from(const GArray *index, uint64_t key)
{
    size_t low = 0;
    for (size_t high = index->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (g_array_index(index, struct index_entry, middle).key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Cursors. */

/* Sets `position`, or returns false at the end. */
static bool find_next_row(struct cursor *cursor, const struct block_store *store)
{
    if (cursor->plan == PLAN_SCAN) {
        cursor->position = cursor->row.next;
        return cursor->position < store->size;
    }
    if (cursor->plan == PLAN_BY_ORIGIN) {
        if (cursor->row.previous_of_origin != cursor->position)
            cursor->position = cursor->row.previous_of_origin;
        else if (cursor->next < cursor->origins->len)
            cursor->position =
                block_origin_at(store, g_array_index(cursor->origins, uint64_t, cursor->next++))
                    ->last_row;
        else
            return false;
        return true;
    }
    const GArray *index = cursor->table->indexes[cursor->plan];
    if (cursor->next == index->len)
        return false;
    struct index_entry entry = g_array_index(index, struct index_entry, cursor->next++);
    cursor->position = entry.position;
    return entry.key == cursor->key;
}

static int advance(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    const struct block_store *store = cursor->table->columns->store;
    cursor->ended = !find_next_row(cursor, store);
    if (!cursor->ended)
        block_store_read(store, cursor->position, &cursor->row);
    cursor->table->rows_read++;
    return SQLITE_OK;
}

static int start_plan(sqlite3_vtab_cursor *base, int plan, const char *letters,
                      G_GNUC_UNUSED int argument_count, sqlite3_value **arguments)
{
    struct cursor *cursor = (struct cursor *)base;
    struct block_table *table = cursor->table;
    cursor->plan = plan;
    cursor->next = cursor->position = 0;
    cursor->row = (struct block_row){0};
    if (plan == PLAN_BY_ORIGIN) {
        sort_origins(cursor->origins, (struct ordering){table->columns, letters});
    } else if (plan != PLAN_SCAN) {
        cursor->key = key_of_argument(arguments[0], plan);
        cursor->next = first_entry_from(index_of(table, plan), cursor->key);
    }
    return advance(base);
}

static int has_ended(sqlite3_vtab_cursor *base)
{
    return ((struct cursor *)base)->ended;
}

static int give_value(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    struct cursor *cursor = (struct cursor *)base;
    struct sql_value value = block_value(cursor->table->columns, &cursor->row, column);
    if (value.type == SQL_INTEGER)
        sqlite3_result_int64(context, value.integer);
    else if (value.type == SQL_REAL)
        sqlite3_result_double(context, value.real);
    else if (value.type == SQL_TEXT)
        sqlite3_result_text(context, value.text, -1, SQLITE_STATIC);
    return SQLITE_OK;
}

static int give_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    *id = (sqlite3_int64)((struct cursor *)base)->position;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *connected, sqlite3_vtab_cursor **base)
{
    struct cursor *cursor = g_new0(struct cursor, 1);
    cursor->table = ((struct connected_table *)connected)->table;
    cursor->origins = g_array_new(false, false, sizeof(uint64_t));
    *base = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    g_array_unref(((struct cursor *)base)->origins);
    g_free(base);
    return SQLITE_OK;
}

/* The table. */

static int connect_table(sqlite3 *connection, void *table, G_GNUC_UNUSED int argument_count,
                         G_GNUC_UNUSED const char *const *arguments, sqlite3_vtab **base,
                         G_GNUC_UNUSED char **message)
{
    g_autofree char *definition = g_strdup_printf("CREATE TABLE x(%s)", block_column_definitions);
    int status = sqlite3_declare_vtab(connection, definition);
    if (status == SQLITE_OK)
        *base =
            g_memdup2(&(struct connected_table){.table = table}, sizeof(struct connected_table));
    return status;
}

static int disconnect_table(sqlite3_vtab *connected)
{
    g_free(connected);
    return SQLITE_OK;
}

int block_table_register(struct block_table *table, sqlite3 *connection, const char *name)
{
    /* Without xCreate, the module's name is itself the table, and nothing is stored of it. */
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = choose_plan,
        .xDisconnect = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = start_plan,
        .xNext = advance,
        .xEof = has_ended,
        .xColumn = give_value,
        .xRowid = give_row_id,
    };
    return sqlite3_create_module(connection, name, &module, table);
}

void block_table_clear(struct block_table *table)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        g_clear_pointer(&table->indexes[i], g_array_unref);
}
