/* What `diff` prints. */
#pragma once

#include "reader/analyses/diff/changes.h"
#include "reader/base/output.h"
#include "reader/base/units.h"
#include "reader/views/report.h"

/* `top` is the rows of growth, and of shrinking. Both profiles must be known. */
void print_diff_text(struct output *out, const struct comparison *comparison,
                     const struct report_layout *layout);
void print_diff_json(struct output *out, const struct comparison *comparison,
                     const struct report_layout *layout);

/* "+1.50 KiB", "-1,200" or "0". */
struct short_text format_growth(int64_t growth, enum amount_order order);

/* "At the peak: 1.00 MiB before, 1.50 MiB after: +512 KiB (+50%)." The caller frees it. */
char *describe_comparison(const struct comparison *comparison);

/* The rows of a layout. The caller frees the result with diff_rows_clear(). */
struct diff_rows {
    struct code_node *tree;
    GArray *sites;  /* struct changed_site */
    unsigned grown; /* the first so many grew, and the rest shrank */
};
struct diff_rows diff_rows_of(const struct comparison *comparison,
                              const struct report_layout *layout);
void diff_rows_clear(struct diff_rows *rows);

/* The nth largest change in one direction. */
static inline const struct changed_site *diff_row(const struct diff_rows *rows, bool grew,
                                                  unsigned n)
{
    return &g_array_index(rows->sites, struct changed_site, grew ? n : rows->sites->len - 1 - n);
}

static inline unsigned diff_row_count(const struct diff_rows *rows, bool grew)
{
    return grew ? rows->grown : rows->sites->len - rows->grown;
}
