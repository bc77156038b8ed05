/* The views that Tab goes through. Each fills a page from the latest look. */
#pragma once

#include "reader/analyses/site_groups.h"
#include "reader/views/top/table.h"
#include "reader/views/top/watch.h"

/* What the user has chosen in one view. */
struct view_choices {
    struct table_order order;
    enum merging merging;
    GHashTable *open_rows;  /* a set of their ids (uint64_t *); or NULL */
    uint64_t opens_to_root; /* a row to open with its first caller, that one's, and so on; or 0 */
};

struct view {
    const char *title;
    const struct table_column *columns; /* NULL for text */
    bool follows_end;                   /* it scrolls as lines are added */
    void (*fill)(struct page *page, struct watch *watch, struct view_choices *choices);
};

extern const struct view sites_view, threads_view, processes_view, tasks_view, latency_view,
    summary_view, output_view, help_view;

static inline void set_row_open(struct view_choices *choices, uint64_t id, bool open)
{
    if (open)
        g_hash_table_add(choices->open_rows, g_memdup2(&id, sizeof id));
    else
        g_hash_table_remove(choices->open_rows, &id);
}
