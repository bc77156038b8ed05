#include "reader/views/profile_table.h"

#include <inttypes.h>

#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/views/site_text.h"

static char *cell_text(union cell cell, enum unit unit)
{
    switch (unit) {
    case UNIT_BYTES:
        return g_strdup(format_bytes(cell.number).text);
    case UNIT_NS:
        return g_strdup(format_duration(cell.number).text);
    case UNIT_ID:
        return g_strdup_printf("%" PRIu64, cell.number);
    case UNIT_TEXT:
        return text_safe(cell.text);
    default:
        return g_strdup(format_count(cell.number).text);
    }
}

static void print_row(struct output *out, const struct quantity *columns, char **texts,
                      const size_t *widths)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; columns[i].key; i++) {
        int padding = (int)(widths[i] - text_width(texts[i]));
        bool to_left = columns[i].unit == UNIT_TEXT;
        g_string_append_printf(line, "  %*s%s%*s", to_left ? 0 : padding, "", texts[i],
                               to_left ? padding : 0, "");
    }
    output_printf(out, "%s\n", g_strchomp(line->str));
}

void print_profile_table(struct output *out, const struct profile *profile, uint64_t top)
{
    const struct quantity *columns = profile->metric->columns;
    size_t width = quantity_count(columns);
    if (!width || !profile->cells->len)
        return;
    unsigned rows = profile->cells->len / width;
    unsigned shown = rows_to_show(top, rows);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autofree size_t *widths = g_new0(size_t, width);
    for (size_t i = 0; i < (shown + 1) * width; i++) {
        const struct quantity *column = &columns[i % width];
        char *text = i < width ? g_strdup(column->heading)
                               : cell_text(g_array_index(profile->cells, union cell, i - width),
                                           column->unit);
        widths[i % width] = MAX(widths[i % width], text_width(text));
        g_ptr_array_add(texts, text);
    }
    print_heading(out, profile->metric->table_title, shown, rows, "");
    for (size_t row = 0; row <= shown; row++)
        print_row(out, columns, (char **)texts->pdata + row * width, widths);
}

void json_profile_table(struct json *json, const struct profile *profile)
{
    const struct metric *metric = profile->metric;
    if (!metric->table_key)
        return;
    json_open(json, metric->table_key, '[');
    for (unsigned next = 0; next < profile->cells->len;) {
        json_open(json, NULL, '{');
        for (const struct quantity *column = metric->columns; column->key; column++) {
            union cell cell = g_array_index(profile->cells, union cell, next++);
            if (column->unit == UNIT_TEXT)
                json_string(json, column->key, cell.text);
            else
                json_unsigned(json, column->key, cell.number);
        }
        json_close(json, '}');
    }
    json_close(json, ']');
}
