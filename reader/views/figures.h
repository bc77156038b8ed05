/* Figures as the cells of a table, in which "-" is what cannot be known and "~" marks an estimate.
 */
#pragma once

#include "reader/analyses/stats.h"
#include "reader/base/units.h"

static inline struct short_text as_estimate(struct short_text exact)
{
    struct short_text marked = {"~"};
    g_strlcat(marked.text, exact.text, sizeof marked.text);
    return marked;
}

static inline struct short_text bytes_cell(struct figure figure)
{
    if (!figure.known)
        return (struct short_text){"-"};
    return figure.estimated ? as_estimate(format_bytes(figure.value)) : format_bytes(figure.value);
}

static inline struct short_text count_cell(struct figure figure)
{
    return figure.known ? format_count(figure.value) : (struct short_text){"-"};
}

/* How fast a total rose, each second. */
static inline struct figure figure_rate(struct figure now, struct figure before,
                                        uint64_t elapsed_ns)
{
    if (!now.known || !before.known || now.value < before.value || !elapsed_ns)
        return (struct figure){0};
    double per_second = (double)(now.value - before.value) * SECOND_NS / (double)elapsed_ns;
    return (struct figure){.known = true,
                           .value = (uint64_t)MIN(per_second + 0.5, (double)INT64_MAX)};
}
