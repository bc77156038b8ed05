/* Sortable columns of figures, followed by a name that takes the rest of the line. */
#pragma once

#include "reader/analyses/profile.h"
#include "reader/analyses/stats.h"
#include "reader/views/top/page.h"

enum { MOST_TABLE_COLUMNS = 8 };

/* A list of them ends with one that has no heading. The last are the first to give way. */
struct table_column {
    const char *heading;
    enum unit unit; /* UNIT_COUNT or UNIT_BYTES */
    bool is_rate;   /* it is left out once the stream has finished */
    bool is_change; /* it has a sign */
};

struct table_cell {
    enum certainty certainty;
    int64_t value;
};

struct table_order {
    unsigned column;
    bool smallest_first;
};

struct table {
    struct page *page;
    const struct table_column *columns;
    struct table_order order;
    unsigned shown;      /* a bit for each column */
    unsigned name_width; /* what they leave */
};

/* Chooses the columns that fit, among them the one that sorts, and writes the heading. */
struct table table_begin(struct page *page, const struct table_column *columns,
                         struct table_order order, bool has_rates, const char *name_heading);

/* Writes the start of a row; blanks for NULL. */
void table_print_cells(const struct table *table, const struct table_cell *cells);

/* Sorts an array whose elements start with their cells. Ties go by the columns in turn. */
void table_sort(const struct table *table, GArray *entries);

struct table_cell table_figure(struct figure figure);

/* The change each second between two cells. */
struct table_cell table_rate(struct table_cell now, struct table_cell before, uint64_t elapsed_ns);
