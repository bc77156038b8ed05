/* Lines of styled text, ready to be scrolled, searched and drawn. */
#pragma once

#include "reader/base/output.h"

struct row {
    char *text;     /* safe, with the styles of output_style() */
    char *words;    /* what a search looks at, which is more than may fit */
    uint64_t id;    /* the same from one look to the next; 0 in plain text */
    unsigned depth; /* above 0, it belongs to the last row that is less deep */
    bool can_open, is_open;
};

struct page {
    struct output *out; /* where the next rows are written */
    char *heading;      /* of a table; else NULL */
    GArray *rows;       /* struct row */
};

struct page *page_new(unsigned columns, bool colour);
void page_free(struct page *page);

/* Each takes what has been written since the last. `words` is raw text. */
void page_end_heading(struct page *page);
void page_end_row(struct page *page, struct row row, const char *words);
void page_end_lines(struct page *page);

static inline const struct row *page_row(const struct page *page, unsigned index)
{
    return &g_array_index(page->rows, struct row, index);
}

/* Whether it has the text, in any letter case. */
bool row_matches(const struct row *row, const char *wanted);

/* Keeps each outermost row, with those that belong to it, if any of them matches. */
void page_filter(struct page *page, const char *wanted);
