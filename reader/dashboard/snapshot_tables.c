/* The tables that some metrics have beside their sites. */
#include "reader/analyses/reachability/holders.h"
#include "reader/analyses/site_groups.h"
#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/dashboard/snapshot.h"

enum { MOST_ROWS = 30, SITES_OF_HOLDER = 3, FRAMES_OF_THREAD = 3 };

void snapshot_quantities(struct json *json, const char *key, const struct quantity *quantities)
{
    static const char *const units[] = {[UNIT_COUNT] = "count",
                                        [UNIT_BYTES] = "bytes",
                                        [UNIT_NS] = "ns",
                                        [UNIT_ID] = "id",
                                        [UNIT_TEXT] = "text"};
    json_open(json, key, '[');
    for (size_t i = 0; i < quantity_count(quantities); i++) {
        json_open(json, NULL, '{');
        json_string(json, "key", quantities[i].key);
        json_string(json, "heading", quantities[i].heading ? quantities[i].heading : "");
        json_string(json, "unit", units[quantities[i].unit]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* Returns how many of the rows to write. */
static size_t open_table(struct json *json, const char *title, const struct quantity *columns,
                         size_t rows)
{
    json_open(json, NULL, '{');
    json_string(json, "title", title);
    snapshot_quantities(json, "columns", columns);
    json_unsigned(json, "more", rows - MIN(rows, MOST_ROWS));
    json_open(json, "rows", '[');
    return MIN(rows, MOST_ROWS);
}

static void close_table(struct json *json)
{
    json_close(json, ']');
    json_close(json, '}');
}

static void write_row(struct snapshot *snapshot, const struct quantity *columns,
                      const union cell *cells)
{
    json_open(&snapshot->json, NULL, '[');
    for (size_t i = 0; i < quantity_count(columns); i++)
        if (columns[i].unit == UNIT_TEXT)
            snapshot_text(snapshot, NULL, cells[i].text ? cells[i].text : "");
        else
            json_unsigned(&snapshot->json, NULL, cells[i].number);
    json_close(&snapshot->json, ']');
}

static void write_own_table(struct snapshot *snapshot, const struct profile *profile)
{
    const struct metric *metric = profile->metric;
    size_t width = quantity_count(metric->columns);
    size_t rows = open_table(&snapshot->json, metric->table_title, metric->columns,
                             profile->cells->len / width);
    for (size_t row = 0; row < rows; row++)
        write_row(snapshot, metric->columns,
                  &g_array_index(profile->cells, union cell, row * width));
    close_table(&snapshot->json);
}

static void append_line(GString *text, const char *separator, const struct code *code)
{
    g_string_append_printf(text, "%s%s", text->len ? separator : "",
                           code ? code->label : "(no stack)");
    if (code && code_is_line(code))
        g_string_append_printf(text, " %s:%u", path_last_component(code->place.location.file),
                               code->place.location.line);
}

static char *largest_sites(const struct named_holder *holder, struct folding *folding)
{
    GString *text = g_string_new(NULL);
    g_autoptr(GPtrArray) groups =
        site_groups_new(&holders_metric, holder->sites, folding, MERGE_LINE);
    for (unsigned i = 0; i < MIN(groups->len, SITES_OF_HOLDER); i++) {
        const struct site_group *group = groups->pdata[i];
        append_line(text, ", ", group->code);
        if (groups->len > 1)
            g_string_append_printf(text, " (%s)",
                                   format_share(group->amount.bytes, holder->amount.bytes).text);
    }
    return g_string_free(text, false);
}

static void write_holders(struct snapshot *snapshot)
{
    static const struct quantity columns[] = {
        {.key = "chain", .heading = "holder, and its way to most of the bytes", .unit = UNIT_TEXT},
        {.key = "kind", .heading = "kind", .unit = UNIT_TEXT},
        {.key = "sites", .heading = "largest sites", .unit = UNIT_TEXT},
        {.key = "bytes", .heading = "bytes", .unit = UNIT_BYTES},
        {.key = "blocks", .heading = "blocks", .unit = UNIT_COUNT},
        {0},
    };
    struct analysis *analysis = snapshot->dashboard->analysis;
    g_autoptr(GPtrArray) holders = holders_list(analysis);
    size_t rows = open_table(&snapshot->json, "Holders", columns, holders->len);
    for (size_t i = 0; i < rows; i++) {
        const struct named_holder *holder = holders->pdata[i];
        g_autofree char *chain = holder_chain_text(holder);
        g_autofree char *sites = largest_sites(holder, analysis_folding(analysis));
        write_row(snapshot, columns,
                  (union cell[]){{.text = chain},
                                 {.text = holder_kind_name(holder->kind)},
                                 {.text = sites},
                                 {holder->amount.bytes},
                                 {holder->amount.blocks}});
    }
    close_table(&snapshot->json);
}

static void write_unjoined(struct snapshot *snapshot, const GArray *sites)
{
    static const struct quantity columns[] = {
        {.key = "creator", .heading = "created by", .unit = UNIT_TEXT},
        {.key = "count", .heading = "threads", .unit = UNIT_COUNT},
        {.key = "bytes", .heading = "their stacks", .unit = UNIT_BYTES},
        {0},
    };
    struct folding *folding = analysis_folding(snapshot->dashboard->analysis);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    size_t rows = open_table(&snapshot->json, "Threads that were never joined or detached", columns,
                             sites->len);
    for (size_t i = 0; i < rows; i++) {
        const struct site *site = &g_array_index(sites, struct site, i);
        g_autoptr(GString) creator = g_string_new(NULL);
        folded_path(folding, site->stack, GRAIN_LINE, path);
        for (unsigned depth = 0; depth < MIN(path->len, FRAMES_OF_THREAD); depth++)
            append_line(creator, " < ", path->pdata[depth]);
        write_row(
            snapshot, columns,
            (union cell[]){{.text = creator->str}, {site->amount.blocks}, {site->amount.bytes}});
    }
    close_table(&snapshot->json);
}

void snapshot_tables(struct snapshot *snapshot, const struct profile *profile)
{
    json_open(&snapshot->json, "tables", '[');
    if (profile->metric == &holders_metric && profile->main.sites->len)
        write_holders(snapshot);
    if (profile->unjoined.sites->len)
        write_unjoined(snapshot, profile->unjoined.sites);
    if (profile->cells->len)
        write_own_table(snapshot, profile);
    json_close(&snapshot->json, ']');
}
