/* Figures as the cells of a table, in which "-" is what cannot be known. */
#pragma once

#include "reader/analyses/stats.h"
#include "reader/base/units.h"

static inline struct short_text bytes_cell(struct figure figure)
{
    return figure.known ? format_bytes(figure.value) : (struct short_text){"-"};
}

static inline struct short_text count_cell(struct figure figure)
{
    return figure.known ? format_count(figure.value) : (struct short_text){"-"};
}
