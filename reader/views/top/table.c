#include "reader/views/top/table.h"

#include "reader/base/units.h"

enum { CELL_WIDTH = 11, NARROWEST_NAME = 34, WANTED_NAME_PERCENT = 40 };

static bool is_shown(const struct table *table, unsigned column)
{
    return table->shown & 1U << column;
}

static void choose_columns(struct table *table, bool has_rates)
{
    unsigned width = table->page->out->columns;
    unsigned wanted = MAX(NARROWEST_NAME, width * WANTED_NAME_PERCENT / 100);
    table->shown = 1U << table->order.column;
    table->name_width = width - MIN(width, CELL_WIDTH + 1);
    for (unsigned i = 0; table->columns[i].heading; i++) {
        if (is_shown(table, i) || (table->columns[i].is_rate && !has_rates) ||
            table->name_width < wanted + CELL_WIDTH)
            continue;
        table->shown |= 1U << i;
        table->name_width -= CELL_WIDTH;
    }
}

struct table table_begin(struct page *page, const struct table_column *columns,
                         struct table_order order, bool has_rates, const char *name_heading)
{
    struct table table = {.page = page, .columns = columns, .order = order};
    choose_columns(&table, has_rates);
    for (unsigned i = 0; columns[i].heading; i++) {
        if (!is_shown(&table, i))
            continue;
        bool sorts = i == order.column;
        const char *arrow = order.smallest_first ? "^ " : "v ";
        g_autofree char *heading = g_strconcat(sorts ? arrow : "", columns[i].heading, NULL);
        output_style(page->out, sorts ? STYLE_CHOSEN : STYLE_PLAIN);
        output_printf(page->out, "%*s", CELL_WIDTH, heading);
        output_style(page->out, STYLE_PLAIN);
    }
    output_printf(page->out, "   %s", name_heading);
    page_end_heading(page);
    return table;
}

/* Counts are shortened only where they would not fit. */
static struct short_text format_cell_count(uint64_t count)
{
    enum { MILLION = 1000000 };
    struct short_text text = format_count(count);
    if (count >= UINT64_C(1000) * MILLION)
        g_snprintf(text.text, sizeof text.text, "%.2f G", (double)count / MILLION / 1000);
    else if (count >= UINT64_C(10) * MILLION)
        g_snprintf(text.text, sizeof text.text, "%.1f M", (double)count / MILLION);
    return text;
}

static void print_cell(struct output *out, const struct table_column *column,
                       struct table_cell cell)
{
    static const char *const marks[] = {
        [ANSWER_EXACT] = "", [ANSWER_ESTIMATED] = "~", [ANSWER_AT_LEAST] = ">"};
    bool known = cell.certainty != ANSWER_UNKNOWN;
    uint64_t size = (uint64_t)ABS(cell.value);
    struct short_text number =
        column->unit == UNIT_BYTES && size ? format_bytes(size) : format_cell_count(size);
    const char *sign = cell.value < 0 ? "-" : column->is_change && size ? "+" : "";
    g_autofree char *text =
        known ? g_strconcat(marks[cell.certainty], sign, number.text, NULL) : g_strdup("-");
    enum style style = column->is_change && cell.value > 0 ? STYLE_WARNING : STYLE_PLAIN;
    output_spaces(out, CELL_WIDTH - MIN(strlen(text), CELL_WIDTH - 1));
    output_styled(out, known && size ? style : STYLE_FAINT, text);
}

void table_print_cells(const struct table *table, const struct table_cell *cells)
{
    struct output *out = table->page->out;
    for (unsigned i = 0; table->columns[i].heading; i++) {
        if (is_shown(table, i) && cells)
            print_cell(out, &table->columns[i], cells[i]);
        else if (is_shown(table, i))
            output_spaces(out, CELL_WIDTH);
    }
    output_char(out, ' ');
}

static int compare_cells(struct table_cell a, struct table_cell b)
{
    int64_t left = a.certainty == ANSWER_UNKNOWN ? 0 : a.value;
    int64_t right = b.certainty == ANSWER_UNKNOWN ? 0 : b.value;
    return (left < right) - (left > right);
}

static int compare_entries(const void *left, const void *right, void *data)
{
    const struct table *table = data;
    const struct table_cell *a = left;
    const struct table_cell *b = right;
    int order = compare_cells(a[table->order.column], b[table->order.column]);
    for (unsigned i = 0; !order && table->columns[i].heading; i++)
        order = compare_cells(a[i], b[i]);
    return table->order.smallest_first ? -order : order;
}

void table_sort(const struct table *table, GArray *entries)
{
    g_array_sort_with_data(entries, compare_entries, (void *)table);
}

struct table_cell table_figure(struct figure figure)
{
    enum certainty certainty = figure.estimated ? ANSWER_ESTIMATED : ANSWER_EXACT;
    return (struct table_cell){figure.known ? certainty : ANSWER_UNKNOWN,
                               (int64_t)MIN(figure.value, INT64_MAX)};
}

struct table_cell table_rate(struct table_cell now, struct table_cell before, uint64_t elapsed_ns)
{
    if (!elapsed_ns || now.certainty != before.certainty || now.certainty == ANSWER_UNKNOWN)
        return (struct table_cell){ANSWER_UNKNOWN, 0};
    double rate = ((double)now.value - (double)before.value) * SECOND_NS / (double)elapsed_ns;
    rate = CLAMP(rate + (rate < 0 ? -0.5 : 0.5), -0x1p62, 0x1p62);
    return (struct table_cell){now.certainty, (int64_t)rate};
}
