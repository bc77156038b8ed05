#include "reader/views/flame_graph.h"

#include <inttypes.h>
#include <math.h>

#include "reader/analyses/code/runtimes.h"
#include "reader/base/text.h"
#include "reader/views/diff.h"
#include "reader/views/flame_layout.h"

/* flame_graph.js, which the build turns into this array. */
extern const char flame_graph_script[];

/* In pixels, but for FINEST: a box has at least the whole's width over that. */
enum { WIDTH = 1200, MARGIN = 16, TOP = 96, BOTTOM = 16, ROW = 18, PADDING = 4, FINEST = 10000 };
enum { GRAPH_WIDTH = WIDTH - 2 * MARGIN, SHORTEST_LABEL = 5, LONGEST_TOOLTIP_NAME = 400 };

/* The advance of the labels' font. The script uses the same. */
static const double character_width = 6.65;

static const char style[] =
    "text{font:13px system-ui,'DejaVu Sans',sans-serif;fill:#1f2430}"
    "#title{font-size:17px;font-weight:600}.quiet{fill:#5b6372;font-size:12px}"
    "#caveat{fill:#a3450b;font-size:12px}"
    "#boxes text{font:11px ui-monospace,'DejaVu Sans Mono',Menlo,Consolas,monospace;"
    "pointer-events:none;white-space:pre}"
    "#boxes g:hover rect{stroke:#1f2430}"
    ".live #boxes g{cursor:pointer}.caller{opacity:.5}"
    ".searching #boxes rect{opacity:.35}.searching .found rect{fill:#c9a2f5;opacity:1!important}"
    "input,button{font:13px system-ui,sans-serif;width:100%;box-sizing:border-box;padding:4px 8px;"
    "border:1px solid #b9bfca;border-radius:4px}";

struct picture {
    struct output *out;
    const struct metric *metric;
    const GArray *boxes; /* struct flame_box */
    bool is_diff;
};

struct colour {
    double red, green, blue;
};

static const struct colour neutral = {226, 228, 233}, own_code = {250, 190, 110},
                           library_code = {150, 205, 190}, runtime_code = {190, 203, 225},
                           grown = {247, 140, 120}, shrunk = {120, 176, 240},
                           white = {255, 255, 255};

static struct colour blend(struct colour from, struct colour to, double share)
{
    return (struct colour){from.red + (to.red - from.red) * share,
                           from.green + (to.green - from.green) * share,
                           from.blue + (to.blue - from.blue) * share};
}

/* The hue says whose code it is, and the shade only tells neighbours apart. */
static struct colour colour_of_code(const struct code *code)
{
    if (!code || place_is_marker(&code->place))
        return neutral;
    struct colour hue = strstr(code->at[GRAIN_MODULE]->name, ".so") ? library_code : own_code;
    return blend(code_is_standard(code) ? runtime_code : hue, white,
                 (g_str_hash(code->name) * 2654435761U >> 24) / 255.0 * 0.4);
}

static struct colour colour_of_box(const struct picture *picture, const struct flame_box *box)
{
    if (!picture->is_diff)
        return colour_of_code(box->code);
    double growth = (double)growth_of(box->amounts, picture->metric->order);
    double strength = box->width ? sqrt(fabs(growth) / (double)box->width) : 0;
    return blend(neutral, growth > 0 ? grown : shrunk, strength);
}

static void print_fill(struct output *out, struct colour colour)
{
    output_printf(out, " fill=\"#%02x%02x%02x\"", (unsigned)colour.red, (unsigned)colour.green,
                  (unsigned)colour.blue);
}

/* As XML's character data or the value of an attribute, with an ellipsis past `columns`. */
static void print_xml(struct output *out, const char *raw, size_t columns)
{
    g_autofree char *safe = text_safe(raw);
    bool is_cut = text_width(safe) > columns;
    size_t used = is_cut;
    for (const char *at = safe; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        used += g_unichar_iswide(character) ? 2 : 1;
        if (is_cut && used > columns)
            break;
        if (character == 0xfffe || character == 0xffff) /* XML has no way to write these */
            output_text(out, "&#xfffd;");
        else if (strchr("<>&\"", *at))
            output_printf(out, "&#%d;", *at);
        else
            output_bytes(out, at, (size_t)(g_utf8_next_char(at) - at));
    }
    output_text(out, is_cut ? "&#x2026;" : "");
}

static void print_tooltip(const struct picture *picture, const struct flame_box *box)
{
    struct output *out = picture->out;
    const struct metric *metric = picture->metric;
    const struct code *code = box->code;
    output_text(out, "<title>");
    print_xml(out, code ? code->name : "all", LONGEST_TOOLTIP_NAME);
    if (code && code->place.location.function) {
        output_text(out, " in ");
        print_xml(out, code->at[GRAIN_MODULE]->label, LONGEST_TOOLTIP_NAME);
    }
    if (picture->is_diff)
        output_printf(out, "\n%s: %s before, %s after",
                      format_growth(growth_of(box->amounts, metric->order), metric->order).text,
                      format_amount(metric, box->amounts[BEFORE]).text,
                      format_amount(metric, box->amounts[AFTER]).text);
    else
        output_printf(out, "\n%s (%.1f%%)", format_amount(metric, box->amounts[AFTER]).text,
                      100.0 * (double)box->width /
                          (double)g_array_index(picture->boxes, struct flame_box, 0).width);
    output_text(out, "</title>");
}

static struct short_text figure_of(const struct picture *picture, const struct flame_box *box)
{
    enum amount_order order = picture->metric->order;
    int64_t growth = growth_of(box->amounts, order);
    if (picture->is_diff)
        return growth ? format_growth(growth, order) : (struct short_text){""};
    return order == BY_BYTES ? format_bytes(box->width) : format_count(box->width);
}

/* The figure follows the name where both fit whole. */
static void print_label(struct output *out, const char *name, const char *figure, double width)
{
    size_t columns = (size_t)(MAX(width - 2 * PADDING, 0) / character_width);
    g_autofree char *safe = text_safe(name);
    if (columns >= MIN(SHORTEST_LABEL, text_width(safe)))
        print_xml(out, name, columns);
    if (*figure && text_width(safe) + 2 + strlen(figure) <= columns)
        output_printf(out, "<tspan fill-opacity=\".72\">  %s</tspan>", figure);
}

static void print_box(const struct picture *picture, const struct flame_box *box)
{
    struct output *out = picture->out;
    double scale = GRAPH_WIDTH / (double)g_array_index(picture->boxes, struct flame_box, 0).width;
    double x = MARGIN + (double)box->start * scale;
    double width = (double)box->width * scale;
    unsigned y = TOP + box->level * ROW;
    const char *name = box->code ? box->code->label : "all";
    struct short_text figure = figure_of(picture, box);

    output_printf(out, "<g data-box=\"%" PRIu64 " %" PRIu64 " %u\" data-figure=\"%s\" data-name=\"",
                  box->start, box->width, box->level, figure.text);
    print_xml(out, name, LONGEST_TOOLTIP_NAME);
    output_text(out, "\">");
    print_tooltip(picture, box);
    output_printf(out, "<rect x=\"%.1f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\"", x, y,
                  width - MIN(1, width / 4), ROW - 1);
    print_fill(out, colour_of_box(picture, box));
    output_printf(out, "/><text x=\"%.1f\" y=\"%u.5\">", x + PADDING, y + 12);
    print_label(out, name, figure.text, width);
    output_text(out, "</text></g>\n");
}

static void print_caption(struct output *out, const char *attributes, unsigned y, const char *raw,
                          size_t columns)
{
    output_printf(out, "<text %s x=\"%d\" y=\"%u\">", attributes, MARGIN, y);
    print_xml(out, raw, columns);
    output_text(out, "</text>\n");
}

static void print_legend(const struct picture *picture)
{
    enum { ENTRIES = 3, ENTRY_WIDTH = 92, Y = TOP - 21 };
    const char *const words[][ENTRIES] = {{"program", "library", "runtime"},
                                          {"grew", "shrank", "the same"}};
    const struct colour colours[][ENTRIES] = {{own_code, library_code, runtime_code},
                                              {grown, shrunk, neutral}};
    for (int i = 0; i < ENTRIES; i++) {
        int x = WIDTH - MARGIN - (ENTRIES - i) * ENTRY_WIDTH + 12;
        output_printf(picture->out, "<rect x=\"%d\" y=\"%d\" width=\"12\" height=\"12\" rx=\"2\"",
                      x, Y);
        print_fill(picture->out, colours[picture->is_diff][i]);
        output_printf(picture->out, "/><text class=\"quiet\" x=\"%d\" y=\"%d\">%s</text>\n", x + 17,
                      Y + 10, words[picture->is_diff][i]);
    }
}

static void print_picture(const struct picture *picture, const struct flame_captions *captions)
{
    struct output *out = picture->out;
    const struct flame_box *boxes = (const struct flame_box *)picture->boxes->data;
    unsigned levels = 1;
    for (unsigned i = 0; i < picture->boxes->len; i++)
        levels = MAX(levels, boxes[i].level + 1);
    unsigned height = TOP + levels * ROW + BOTTOM;

    output_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
                  "viewBox=\"0 0 %d %u\" xml:space=\"preserve\">\n<style>%s</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                  WIDTH, height, WIDTH, height, style);
    print_caption(out, "id=\"title\"", 28, captions->title, 84);
    print_caption(out, "id=\"summary\"", 49, captions->summary, 130);
    print_caption(out, "id=\"caveat\"", 66, captions->caveat ? captions->caveat : "", 170);
    print_caption(out, "id=\"status\" class=\"quiet\"", TOP - 11,
                  picture->is_diff
                      ? "Callers are above. Each stack is as wide as in its larger run."
                      : "Callers are above what they call.",
                  100);
    print_legend(picture);
    output_printf(out, "<g id=\"boxes\" data-frame=\"%d %d %d %.2f\">\n", MARGIN, GRAPH_WIDTH,
                  PADDING, character_width);
    for (unsigned i = 0; boxes[0].width && i < picture->boxes->len; i++)
        print_box(picture, &boxes[i]);
    output_text(out, "</g>\n");
    if (!boxes[0].width)
        print_caption(out, "", TOP + 14, "There is nothing to draw.", 100);
    output_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_graph_script);
}

void print_flame_graph(struct output *out, const struct flame_captions *captions,
                       const struct metric *metric, const struct code_node *root, size_t count,
                       bool is_diff)
{
    g_autoptr(GArray) boxes = flame_layout(root, count, metric->order, FINEST);
    print_picture(&(struct picture){out, metric, boxes, is_diff}, captions);
}
