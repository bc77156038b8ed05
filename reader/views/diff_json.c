#include "reader/views/diff.h"
#include "reader/views/site_json.h"

static const char *const side_keys[SIDE_COUNT] = {"before", "after"};

static void write_growth(struct json *json, const struct amount amounts[SIDE_COUNT])
{
    json_signed(json, "bytes", growth_of(amounts, BY_BYTES));
    json_signed(json, "blocks", growth_of(amounts, BY_BLOCKS));
}

static void write_frame(struct json *json, const struct comparison *comparison,
                        const struct code_node *node)
{
    const struct counterpart *counterpart = node_counterpart(comparison, node);
    const struct code *const *codes = counterpart->codes;
    json_open(json, NULL, '{');
    json_code(json, counterpart_code(counterpart));
    if (codes[BEFORE] && codes[AFTER] && !g_str_equal(codes[BEFORE]->key, codes[AFTER]->key)) {
        json_open(json, "was", '{');
        json_code(json, codes[BEFORE]);
        json_close(json, '}');
    }
    if (node_function_is_guess(comparison, node))
        json_bool(json, "guessed", true);
    json_close(json, '}');
}

static void write_site(struct json *json, const struct comparison *comparison,
                       const struct changed_site *site, uint64_t depth)
{
    json_open(json, NULL, '{');
    write_growth(json, site->amounts);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        json_open(json, side_keys[side], '{');
        json_amount(json, site->amounts[side]);
        json_close(json, '}');
    }
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    changed_site_path(site, path);
    json_open(json, "stack", '[');
    for (unsigned i = 0; i < rows_to_show(depth, path->len); i++)
        write_frame(json, comparison, path->pdata[i]);
    json_close(json, ']');
    json_close(json, '}');
}

static void write_side(struct json *json, const struct comparison *comparison, enum side side)
{
    struct stats *stats = stats_new(comparison->counterparts->analyses[side]->tally, false);
    json_open(json, side_keys[side], '{');
    json_bool(json, "complete", figures_are_complete(&stats->all));
    json_certainty(json, comparison->profiles[side]);
    json_amount(json, comparison->profiles[side]->main.total);
    json_close(json, '}');
    stats_free(stats);
}

void print_diff_json(struct output *out, const struct comparison *comparison,
                     const struct report_layout *layout)
{
    struct diff_rows rows = diff_rows_of(comparison, layout);
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_string(&json, "metric", comparison->profiles[AFTER]->metric->name);
    write_growth(&json, (struct amount[]){rows.tree->total_before, rows.tree->total});
    write_side(&json, comparison, BEFORE);
    write_side(&json, comparison, AFTER);
    json_unsigned(&json, "site_count", rows.sites->len);

    json_open(&json, "sites", '[');
    for (unsigned i = 0; i < rows_to_show(layout->top, diff_row_count(&rows, true)); i++)
        write_site(&json, comparison, diff_row(&rows, true, i), layout->depth);
    for (unsigned i = rows_to_show(layout->top, diff_row_count(&rows, false)); i-- > 0;)
        write_site(&json, comparison, diff_row(&rows, false, i), layout->depth);
    json_close(&json, ']');
    json_close(&json, '}');
    json_end_line(&json);
    diff_rows_clear(&rows);
}
