#include "reader/views/query_rows.h"

#include <inttypes.h>
#include <math.h>

#include "reader/base/json.h"
#include "reader/base/text.h"

/* A longer text pushes the rest of its own line along, and not every line. */
enum { COLUMN_GAP = 2, WIDEST_COLUMN = 60 };

struct column {
    char *name;
    size_t width;
    bool has_numbers; /* so it is aligned to the right */
};

struct row_printer {
    struct output *out;
    bool as_json;
    GArray *columns;  /* struct column */
    GPtrArray *cells; /* char, row by row: safe text or JSON that has not been printed */
    uint64_t printed; /* rows */
    bool has_begun;
    struct output *scratch;
};

static struct column *column_at(const struct row_printer *printer, unsigned index)
{
    return &g_array_index(printer->columns, struct column, index % printer->columns->len);
}

struct row_printer *row_printer_new(struct output *out, bool as_json)
{
    struct row_printer *printer = g_new(struct row_printer, 1);
    *printer = (struct row_printer){
        .out = out,
        .as_json = as_json,
        .columns = g_array_new(false, false, sizeof(struct column)),
        .cells = g_ptr_array_new_with_free_func(g_free),
        .scratch = output_new_in_memory(),
    };
    return printer;
}

/* A JSON object would lose all but one of the columns that share a name. */
static void name_columns(struct row_printer *printer, const struct sql_value *names, unsigned count)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < count; i++) {
        g_autofree char *safe = text_safe(names[i].text);
        const char *name = printer->as_json ? names[i].text : safe;
        struct column column = {.name = g_strdup(name)};
        for (unsigned copy = 1; g_hash_table_contains(taken, column.name); copy++) {
            g_free(column.name);
            column.name = g_strdup_printf("%s:%u", name, copy);
        }
        g_hash_table_add(taken, column.name);
        column.width = text_width(safe) + strlen(column.name) - strlen(name);
        g_array_append_val(printer->columns, column);
    }
}

static char *format_cell(struct row_printer *printer, const struct column *column,
                         struct sql_value value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (value.type == SQL_INTEGER && !printer->as_json && g_str_has_suffix(column->name, "address"))
        return g_strdup_printf("0x%" PRIx64, (uint64_t)value.integer);
    if (value.type == SQL_INTEGER)
        return g_strdup_printf("%" PRId64, value.integer);
    if (value.type == SQL_REAL && (isfinite(value.real) || !printer->as_json))
        return g_strdup(g_ascii_formatd(digits, sizeof digits, "%.15g", value.real));
    if (value.type != SQL_TEXT)
        return g_strdup(printer->as_json ? "null" : "NULL");
    if (!printer->as_json)
        return text_safe(value.text);
    json_quote(printer->scratch, value.text);
    return output_take_text(printer->scratch);
}

static void print_cell(const struct row_printer *printer, unsigned index, const char *safe,
                       enum style style)
{
    const struct column *column = column_at(printer, index);
    size_t padding = column->width - MIN(text_width(safe), column->width);
    output_spaces(printer->out, column->has_numbers ? padding : 0);
    output_styled(printer->out, style, safe);
    if ((index + 1) % printer->columns->len)
        output_spaces(printer->out, COLUMN_GAP + (column->has_numbers ? 0 : padding));
    else
        output_char(printer->out, '\n');
}

static void print_member(struct row_printer *printer, unsigned index, const char *json)
{
    struct output *out = printer->out;
    if (index % printer->columns->len)
        output_text(out, ", ");
    else
        output_text(out, printer->printed++ ? ",\n {" : "{");
    json_quote(out, column_at(printer, index)->name);
    output_text(out, ": ");
    output_text(out, json);
    if ((index + 1) % printer->columns->len == 0)
        output_char(out, '}');
}

static void print_held_rows(struct row_printer *printer)
{
    g_assert(printer->columns->len); /* their names came first */
    if (!printer->has_begun && printer->as_json)
        output_char(printer->out, '[');
    for (unsigned i = 0; !printer->has_begun && !printer->as_json && i < printer->columns->len; i++)
        print_cell(printer, i, column_at(printer, i)->name, STYLE_STRONG);
    printer->has_begun = true;
    for (unsigned i = 0; i < printer->cells->len; i++) {
        if (printer->as_json)
            print_member(printer, i, printer->cells->pdata[i]);
        else
            print_cell(printer, i, printer->cells->pdata[i], STYLE_PLAIN);
    }
    g_ptr_array_set_size(printer->cells, 0);
}

bool print_row(void *state, const struct sql_value *values, unsigned count)
{
    struct row_printer *printer = state;
    if (!printer->columns->len) {
        name_columns(printer, values, count);
        return true;
    }
    for (unsigned i = 0; i < count; i++) {
        struct column *column = column_at(printer, i);
        char *cell = format_cell(printer, column, values[i]);
        g_ptr_array_add(printer->cells, cell);
        if (printer->has_begun)
            continue;
        column->width = MAX(column->width, MIN(text_width(cell), WIDEST_COLUMN));
        column->has_numbers |= values[i].type == SQL_INTEGER || values[i].type == SQL_REAL;
    }
    if (printer->has_begun || printer->cells->len == ROWS_WITH_PROGRESS * count)
        print_held_rows(printer);
    return !printer->out->error;
}

void row_printer_close(struct row_printer *printer, bool succeeded)
{
    if (succeeded)
        print_held_rows(printer);
    if (succeeded && printer->as_json)
        output_text(printer->out, "]\n");
    for (unsigned i = 0; i < printer->columns->len; i++)
        g_free(column_at(printer, i)->name);
    g_array_unref(printer->columns);
    g_ptr_array_unref(printer->cells);
    output_free(printer->scratch);
    g_free(printer);
}
