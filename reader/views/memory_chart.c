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
    bool heap_only, rss_only;
    bool is_panel;     /* it takes the whole width, and no blank line */
    bool shows_mapped; /* it is large enough to be seen */
    uint64_t top;
};

static const struct glyphs *glyphs_for_locale(void)
{
    static const struct glyphs blocks = {
        {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, "│", "•", "m"};
    static const struct glyphs ascii = {
        {" ", "_", ".", ".", ":", ":", "#", "#", "#"}, "|", "*", "m"};
    return locale_asks_for_utf8() ? &blocks : &ascii;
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
    unsigned height = chart->rss_only ? 0 : height_of(chart, bytes[MEMORY_HEAP]);
    return chart->glyphs->bars[MIN(height - MIN(height, row * EIGHTHS), EIGHTHS)];
}

static void print_row(const struct chart *chart, unsigned row)
{
    unsigned width = chart->points->len;
    while (width && *glyph_at(chart, width - 1, row) == ' ')
        width--;
    const char *label = row == 0 ? "0" : "";
    output_styled_printf(chart->out, STYLE_FAINT, "%*s %s", LABEL_WIDTH,
                         row == chart->rows - 1 ? format_bytes(chart->top).text : label,
                         chart->glyphs->axis);
    enum style style = STYLE_PLAIN;
    for (unsigned column = 0; column < width; column++) {
        const char *glyph = glyph_at(chart, column, row);
        enum style wanted = glyph == chart->glyphs->rss ? STYLE_GOOD : STYLE_CODE;
        if (wanted != style)
            output_style(chart->out, wanted);
        style = wanted;
        output_text(chart->out, glyph);
    }
    output_style(chart->out, STYLE_PLAIN);
    output_char(chart->out, '\n');
}

/* Gives each glyph the colour that it has in the chart. */
static void print_legend(const struct chart *chart, const char *legend)
{
    for (const char *next; *legend; legend = next) {
        next = g_utf8_next_char(legend);
        bool is_rss = g_str_has_prefix(legend, chart->glyphs->rss);
        bool is_glyph = is_rss || g_str_has_prefix(legend, chart->glyphs->bars[EIGHTHS]);
        if (is_glyph) {
            output_style(chart->out, STYLE_PLAIN);
            output_style(chart->out, is_rss ? STYLE_GOOD : STYLE_CODE);
        }
        output_bytes(chart->out, legend, (size_t)(next - legend));
        if (is_glyph) {
            output_style(chart->out, STYLE_PLAIN);
            output_style(chart->out, STYLE_FAINT);
        }
    }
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
    output_printf(chart->out, "%s%*s", from.text, (int)(spare / 2), "");
    print_legend(chart, legend);
    output_printf(chart->out, "%*s%s", (int)(spare - spare / 2), "", to.text);
    output_style(chart->out, STYLE_PLAIN);
    output_char(chart->out, '\n');
}

static void print_chart(struct chart chart, struct timeline *timeline, uint64_t start_ns)
{
    unsigned widest = chart.is_panel ? TIMELINE_CAPACITY / 2 : MOST_COLUMNS;
    unsigned columns = CLAMP(chart.out->columns, 40, widest) - LABEL_WIDTH - 3;
    g_autoptr(GArray) points = timeline_points(timeline, columns);
    chart.points = points;
    chart.glyphs = glyphs_for_locale();
    uint64_t rss = chart.heap_only ? 0 : highest(&chart, MEMORY_RSS);
    uint64_t mapped = chart.heap_only || chart.rss_only || !timeline_knows_mapped(timeline)
                          ? 0
                          : highest(&chart, MEMORY_MAPPED);
    chart.top = MAX(chart.rss_only ? 0 : highest(&chart, MEMORY_HEAP), MAX(rss, mapped));
    if (!chart.top)
        return;
    /* In a panel's few rows, it would chop up the bars of a larger heap. */
    chart.shows_mapped =
        mapped > chart.top / 50 && (!chart.is_panel || mapped > highest(&chart, MEMORY_HEAP));

    g_autoptr(GString) legend = g_string_new("heap over time");
    if (chart.rss_only)
        g_string_assign(legend, "heap unknown");
    else if (!chart.heap_only)
        g_string_printf(legend, "%s heap", chart.glyphs->bars[EIGHTHS]);
    if (rss)
        g_string_append_printf(legend, "   %s RSS", chart.glyphs->rss);
    if (chart.shows_mapped)
        g_string_append_printf(legend, "   %s mapped", chart.glyphs->mapped);
    if (!chart.is_panel)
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

void print_memory_panel(struct output *out, struct timeline *timeline, uint64_t start_ns,
                        unsigned rows, bool knows_heap)
{
    struct chart chart = {.out = out, .rows = rows, .rss_only = !knows_heap, .is_panel = true};
    print_chart(chart, timeline, start_ns);
}
