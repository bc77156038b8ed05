/* What `report` prints. */
#pragma once

#include "reader/analyses/analysis.h"
#include "reader/views/site_text.h"

struct report_layout {
    uint64_t top;   /* how many rows; 0 for all */
    uint64_t depth; /* how many frames of each, or levels of a tree; 0 for all */
    enum merging merging;
    bool is_tree;
    enum tree_direction direction;
    const struct bad_frees *bad_frees; /* for JSON; or NULL */
    bool lists_runtime; /* the runtimes' own blocks in full, and not only their sum */
};

static inline struct tree_shape shape_of_layout(const struct report_layout *layout,
                                                const struct metric *metric)
{
    enum grain grain = layout->merging == MERGE_STACK ? GRAIN_LINE : (enum grain)layout->merging;
    return (struct tree_shape){grain, layout->direction, metric->order,
                               (unsigned)MIN(layout->depth, UINT32_MAX)};
}

void print_report_text(struct output *out, struct analysis *analysis, const struct profile *profile,
                       const struct report_layout *layout);
void print_report_json(struct output *out, struct analysis *analysis, const struct profile *profile,
                       const struct report_layout *layout);

/* Only the list of its sites. */
void print_report_sites(struct output *out, struct analysis *analysis,
                        const struct profile *profile, const struct report_layout *layout);

/* The metrics that an overview needs followed; ends with NULL. */
extern const struct metric *const overview_metrics[];

void print_overview_text(struct output *out, struct analysis *analysis, uint64_t top);
void print_overview_json(struct output *out, struct analysis *analysis,
                         const struct report_layout *layout);
