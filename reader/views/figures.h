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
