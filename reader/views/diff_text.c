#include "reader/base/text.h"
#include "reader/views/diff.h"

enum { CODE_INDENT = 12 };

struct diff_rows diff_rows_of(const struct comparison *comparison,
                              const struct report_layout *layout)
{
    const struct metric *metric = comparison->profiles[AFTER]->metric;
    struct tree_shape shape = shape_of_layout(layout, metric);
    shape.direction = BOTTOM_UP;
    size_t count;
    struct diff_rows rows = {.tree = change_tree_new(comparison, shape, &count)};
    rows.sites = changed_sites(rows.tree, count, metric->order, layout->merging == MERGE_STACK);
    while (rows.grown < rows.sites->len &&
           growth_of(diff_row(&rows, true, rows.grown)->amounts, metric->order) > 0)
        rows.grown++;
    return rows;
}

void diff_rows_clear(struct diff_rows *rows)
{
    g_free(rows->tree);
    g_array_unref(rows->sites);
}

static uint64_t size_of_growth(int64_t growth)
{
    return growth < 0 ? -(uint64_t)growth : (uint64_t)growth;
}

struct short_text format_growth(int64_t growth, enum amount_order order)
{
    uint64_t size = size_of_growth(growth);
    struct short_text text = {"0"};
    if (growth)
        g_snprintf(text.text, sizeof text.text, "%c%s", growth < 0 ? '-' : '+',
                   (order == BY_BYTES ? format_bytes(size) : format_count(size)).text);
    return text;
}

char *describe_comparison(const struct comparison *comparison)
{
    const struct metric *metric = comparison->profiles[AFTER]->metric;
    const struct amount totals[SIDE_COUNT] = {comparison->profiles[BEFORE]->main.total,
                                              comparison->profiles[AFTER]->main.total};
    int64_t growth = growth_of(totals, metric->order);
    uint64_t was = amount_weight(totals[BEFORE], metric->order);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s: %s before, %s after: %s", metric->title,
                    format_amount(metric, totals[BEFORE]).text,
                    format_amount(metric, totals[AFTER]).text,
                    growth ? format_growth(growth, metric->order).text : "no change");
    if (growth && was)
        g_string_append_printf(text, " (%+.*f%%)", size_of_growth(growth) < was / 10,
                               100.0 * (double)growth / (double)was);
    return g_string_free(g_string_append_c(text, '.'), false);
}

struct page {
    struct output *out;
    const struct comparison *comparison;
    const struct metric *metric;
    const struct report_layout *layout;
};

static bool is_within_error(const struct page *page, const struct changed_site *site)
{
    uint64_t error = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        error += amount_weight(
            profile_error(page->comparison->profiles[side], site->amounts[side], site->least_size),
            page->metric->order);
    return size_of_growth(growth_of(site->amounts, page->metric->order)) <= error;
}

static void print_amounts(const struct page *page, const struct changed_site *site)
{
    struct output *out = page->out;
    const struct amount *amounts = site->amounts;
    int64_t growth = growth_of(amounts, page->metric->order);
    output_styled_printf(out, growth > 0 ? STYLE_WARNING : STYLE_GOOD, "\n%*s", CODE_INDENT - 2,
                         format_growth(growth, page->metric->order).text);
    if (!amounts[BEFORE].blocks && !amounts[BEFORE].bytes)
        output_printf(out, "  new: %s", format_amount(page->metric, amounts[AFTER]).text);
    else if (!amounts[AFTER].blocks && !amounts[AFTER].bytes)
        output_printf(out, "  gone: %s", format_amount(page->metric, amounts[BEFORE]).text);
    else
        output_printf(out, "  %s -> %s", format_amount(page->metric, amounts[BEFORE]).text,
                      format_amount(page->metric, amounts[AFTER]).text);
    output_text(out, is_within_error(page, site) ? " (within the error of sampling)\n" : "\n");
}

/* Where the code was, if that reads differently. */
static char *describe_origin(const struct page *page, const struct code_node *node)
{
    const struct counterpart *counterpart = node_counterpart(page->comparison, node);
    const struct code *before = counterpart->codes[BEFORE];
    const struct code *after = counterpart->codes[AFTER];
    if (before && after && node_function_is_guess(page->comparison, node))
        return g_strdup_printf("(taken to be %s)", before->label);
    if (before && after && code_is_line(before) && code_is_line(after) &&
        before->place.location.line != after->place.location.line)
        return g_strdup_printf("(was line %u)", before->place.location.line);
    return g_strdup(before && !after && code_is_line(before) ? "(as it was)" : "");
}

static void print_path(const struct page *page, const struct changed_site *site)
{
    struct output *out = page->out;
    enum amount_order order = page->metric->order;
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    changed_site_path(site, path);
    for (unsigned i = 0; i < rows_to_show(page->layout->depth, path->len); i++) {
        const struct code_node *node = path->pdata[i];
        int64_t growth = node_growth(node, order);
        bool parts =
            i && page->layout->merging != MERGE_STACK && growth != node_growth(node->parent, order);
        size_t used = CODE_INDENT + (i ? 2 : 0);
        output_styled_printf(out, STYLE_FAINT, "%*s  ", (int)used - 2,
                             parts ? format_growth(growth, order).text : "");
        used += print_code(out, counterpart_code(node_counterpart(page->comparison, node)),
                           i ? STYLE_PLAIN : STYLE_CODE, out->columns - used);
        g_autofree char *origin = describe_origin(page, node);
        end_line_with(out, used, i ? "" : origin);
    }
    if (!path->len)
        output_printf(out, "%*s[no stack]\n", CODE_INDENT, "");
}

static void print_direction(const struct page *page, const struct diff_rows *rows, bool grew)
{
    unsigned count = diff_row_count(rows, grew);
    unsigned shown = rows_to_show(page->layout->top, count);
    if (count)
        print_heading(page->out, grew ? "Grew" : "Shrank", shown, count, " sites");
    for (unsigned i = 0; i < shown; i++) {
        print_amounts(page, diff_row(rows, grew, i));
        print_path(page, diff_row(rows, grew, i));
    }
}

void print_diff_text(struct output *out, const struct comparison *comparison,
                     const struct report_layout *layout)
{
    const struct page page = {out, comparison, comparison->profiles[AFTER]->metric, layout};
    g_autofree char *headline = describe_comparison(comparison);
    print_sentence(out, headline, 0);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const char *caveat = comparison->profiles[side]->caveat;
        g_autofree char *line = g_strconcat(side == BEFORE ? "Before: " : "After: ", caveat, NULL);
        if (caveat)
            print_sentence(out, line, 0);
    }

    struct diff_rows rows = diff_rows_of(comparison, layout);
    if (!rows.sites->len)
        output_text(out, "No site changed.\n");
    print_direction(&page, &rows, true);
    print_direction(&page, &rows, false);
    diff_rows_clear(&rows);
    print_folded_wrappers(out, analysis_folding(comparison->counterparts->analyses[AFTER]));
}
