#include "reader/views/memory_chart.h"

#include "reader/base/text.h"
#include "reader/base/units.h"

enum { LABEL_WIDTH = 10, MOST_COLUMNS = 100, EIGHTHS = 8, MEMORY_ROWS = 8 };

struct glyphs {
    const char *bars[EIGHTHS + 1];
    const char *axis, *rss, *mapped;
};

struct chart {
    struct output *out;
    const struct glyphs *glyphs;
    GArray *points; /* struct timeline_point */
    unsigned rows;
    bool heap_only;
    bool shows_mapped; /* it is large enough to be seen */
    uint64_t top;
};

static const struct glyphs *glyphs_for_locale(void)
{
    static const struct glyphs blocks = {
        {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, "│", "•", "m"};
    static const struct glyphs ascii = {
        {" ", "_", ".", ".", ":", ":", "#", "#", "#"}, "|", "*", "m"};
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *value = g_getenv(variables[i]);
        if (value && *value)
            return strcasestr(value, "utf") ? &blocks : &ascii;
    }
    return &ascii;
}

static const struct timeline_point *point_at(const struct chart *chart, unsigned column)
{
    return &g_array_index(chart->points, struct timeline_point, column);
}

static uint64_t highest(const struct chart *chart, enum memory_kind kind)
{
    uint64_t bytes = 0;
    for (unsigned column = 0; column < chart->points->len; column++)
        bytes = MAX(bytes, point_at(chart, column)->highest[kind]);
    return bytes;
}

/* In eighths of a row. Anything at all is visible. */
static unsigned height_of(const struct chart *chart, uint64_t bytes)
{
    double height = (double)bytes / (double)chart->top * chart->rows * EIGHTHS;
    return bytes ? MAX((unsigned)(height + 0.5), 1) : 0;
}

static bool is_in_row(const struct chart *chart, uint64_t bytes, unsigned row)
{
    return !chart->heap_only && bytes && (height_of(chart, bytes) - 1) / EIGHTHS == row;
}

/* Rows count from the bottom. */
static const char *glyph_at(const struct chart *chart, unsigned column, unsigned row)
{
    const uint64_t *bytes = point_at(chart, column)->highest;
    /* In every other column, so that it hides nothing. */
    if (chart->shows_mapped && column % 2 && is_in_row(chart, bytes[MEMORY_MAPPED], row))
        return chart->glyphs->mapped;
    if (is_in_row(chart, bytes[MEMORY_RSS], row))
        return chart->glyphs->rss;
    unsigned height = height_of(chart, bytes[MEMORY_HEAP]);
    return chart->glyphs->bars[MIN(height - MIN(height, row * EIGHTHS), EIGHTHS)];
}

static void print_row(const struct chart *chart, unsigned row)
{
    g_autoptr(GString) cells = g_string_new(NULL);
    for (unsigned column = 0; column < chart->points->len; column++)
        g_string_append(cells, glyph_at(chart, column, row));
    const char *label = row == 0 ? "0" : "";
    output_style(chart->out, STYLE_FAINT);
    output_printf(chart->out, "%*s %s", LABEL_WIDTH,
                  row == chart->rows - 1 ? format_bytes(chart->top).text : label,
                  chart->glyphs->axis);
    output_style(chart->out, STYLE_PLAIN);
    output_styled(chart->out, STYLE_CODE, g_strchomp(cells->str));
    output_char(chart->out, '\n');
}

static void print_time_axis(const struct chart *chart, uint64_t start_ns, const char *legend)
{
    unsigned width = chart->points->len;
    uint64_t from_ns = point_at(chart, 0)->start_ns - start_ns;
    struct short_text from = from_ns ? format_duration(from_ns) : (struct short_text){"0"};
    struct short_text to = format_duration(point_at(chart, width - 1)->end_ns - start_ns);
    size_t used = text_width(from.text) + text_width(legend) + text_width(to.text);
    size_t spare = MAX(width, used + 2) - used;
    output_spaces(chart->out, LABEL_WIDTH + 2);
    output_style(chart->out, STYLE_FAINT);
    output_printf(chart->out, "%s%*s%s%*s%s", from.text, (int)(spare / 2), "", legend,
                  (int)(spare - spare / 2), "", to.text);
    output_style(chart->out, STYLE_PLAIN);
    output_char(chart->out, '\n');
}

static void print_chart(struct chart chart, struct timeline *timeline, uint64_t start_ns)
{
    unsigned columns = CLAMP(chart.out->columns, 40, MOST_COLUMNS) - LABEL_WIDTH - 3;
    g_autoptr(GArray) points = timeline_points(timeline, columns);
    chart.points = points;
    chart.glyphs = glyphs_for_locale();
    uint64_t rss = chart.heap_only ? 0 : highest(&chart, MEMORY_RSS);
    uint64_t mapped = chart.heap_only ? 0 : highest(&chart, MEMORY_MAPPED);
    chart.top = MAX(highest(&chart, MEMORY_HEAP), MAX(rss, mapped));
    if (!chart.top)
        return;
    chart.shows_mapped = mapped > chart.top / 50;

    g_autoptr(GString) legend = g_string_new("heap over time");
    if (!chart.heap_only)
        g_string_printf(legend, "%s heap", chart.glyphs->bars[EIGHTHS]);
    if (rss)
        g_string_append_printf(legend, "   %s RSS", chart.glyphs->rss);
    if (chart.shows_mapped)
        g_string_append_printf(legend, "   %s mapped", chart.glyphs->mapped);
    output_char(chart.out, '\n');
    for (unsigned row = chart.rows; row-- > 0;)
        print_row(&chart, row);
    print_time_axis(&chart, start_ns, legend->str);
}

void print_heap_chart(struct output *out, struct timeline *timeline, uint64_t start_ns,
                      unsigned rows)
{
    print_chart((struct chart){.out = out, .rows = rows, .heap_only = true}, timeline, start_ns);
}

void print_memory_chart(struct output *out, struct timeline *timeline, uint64_t start_ns)
{
    print_chart((struct chart){.out = out, .rows = MEMORY_ROWS}, timeline, start_ns);
}
