#include "reader/views/distributions.h"

#include <math.h>

#include "reader/base/text.h"
#include "reader/base/units.h"

enum { LABEL_WIDTH = 11, NARROWEST_CELL = 8, WIDEST_HEADING = 24, GAP = 2 };

enum row { ROW_COUNT, ROW_TOTAL, ROW_MEAN, ROW_DEVIATION, ROW_MIN, ROW_MAX, ROW_PERCENTILES };
enum { ROWS = ROW_PERCENTILES + PERCENTILE_COUNT };

/* Means of a few nanoseconds need their fractions for three digits. */
static struct short_text format_fractional(double ns)
{
    if (ns >= 99.95)
        return format_duration((uint64_t)llround(ns));
    struct short_text text;
    g_snprintf(text.text, sizeof text.text, "%.*f ns", ns < 9.995 ? 2 : 1, ns);
    return text;
}

static struct short_text cell_of(const struct distribution *distribution, unsigned row)
{
    if (row != ROW_COUNT && !distribution->count)
        return (struct short_text){"-"};
    switch (row) {
    case ROW_COUNT:
        return format_count(distribution->count);
    case ROW_TOTAL:
        return format_duration(distribution->total);
    case ROW_MEAN:
        return format_fractional(distribution->mean);
    case ROW_DEVIATION:
        return format_fractional(distribution->deviation);
    case ROW_MIN:
        return format_duration(distribution->min);
    case ROW_MAX:
        return format_duration(distribution->max);
    default:
        return format_duration(distribution->at_percentile[row - ROW_PERCENTILES]);
    }
}

static char *heading_of(const struct distribution_column *column)
{
    g_autofree char *safe = text_safe(column->heading);
    return text_cut_middle(safe, WIDEST_HEADING);
}

static size_t width_of(const struct distribution_column *column)
{
    g_autofree char *heading = heading_of(column);
    size_t width = MAX(text_width(heading), NARROWEST_CELL);
    for (unsigned row = 0; row < ROWS; row++)
        width = MAX(width, strlen(cell_of(column->distribution, row).text));
    return width + GAP;
}

static void print_label(struct output *out, const char *counted, unsigned row)
{
    const char *const labels[] = {counted, "total", "mean", "deviation", "minimum", "maximum"};
    if (row < ROW_PERCENTILES)
        output_printf(out, "  %-*s", LABEL_WIDTH - 2, labels[row]);
    else
        output_printf(out, "%*s%%", LABEL_WIDTH - 1, percentiles[row - ROW_PERCENTILES].name);
}

static void print_table(struct output *out, const char *counted,
                        const struct distribution_column *columns, size_t count)
{
    g_autofree size_t *widths = g_new(size_t, count);
    output_spaces(out, LABEL_WIDTH);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *heading = heading_of(&columns[i]);
        widths[i] = width_of(&columns[i]);
        output_spaces(out, widths[i] - text_width(heading));
        output_styled(out, STYLE_CODE, heading);
    }
    output_char(out, '\n');
    for (unsigned row = 0; row < ROWS; row++) {
        print_label(out, counted, row);
        for (size_t i = 0; i < count; i++)
            output_printf(out, "%*s", (int)widths[i], cell_of(columns[i].distribution, row).text);
        output_char(out, '\n');
    }
}

void print_distributions(struct output *out, const char *counted,
                         const struct distribution_column *columns, size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        size_t width = LABEL_WIDTH + width_of(&columns[first]);
        for (end = first + 1; end < count && width + width_of(&columns[end]) <= out->columns; end++)
            width += width_of(&columns[end]);
        if (first)
            output_char(out, '\n');
        print_table(out, counted, columns + first, end - first);
    }
}

static void json_fractional(struct json *json, const char *key, bool known, double ns)
{
    json_key(json, key);
    if (known)
        output_printf(json->out, "%.2f", ns);
    else
        output_text(json->out, "null");
}

void json_distribution(struct json *json, const struct distribution *distribution)
{
    bool known = distribution->count != 0;
    json_unsigned(json, "count", distribution->count);
    json_unsigned(json, "total_ns", distribution->total);
    json_fractional(json, "mean_ns", known, distribution->mean);
    json_fractional(json, "deviation_ns", known, distribution->deviation);
    json_unsigned_or_null(json, "min_ns", known, distribution->min);
    json_unsigned_or_null(json, "max_ns", known, distribution->max);
    json_open(json, "percentiles_ns", '{');
    for (size_t i = 0; i < PERCENTILE_COUNT; i++)
        json_unsigned_or_null(json, percentiles[i].name, known, distribution->at_percentile[i]);
    json_close(json, '}');
}
