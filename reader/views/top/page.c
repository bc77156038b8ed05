#include "reader/views/top/page.h"

#include "reader/base/text.h"

static void clear_row(void *data)
{
    struct row *row = data;
    g_free(row->text);
    g_free(row->words);
}

struct page *page_new(unsigned columns, bool colour)
{
    struct page *page = g_new0(struct page, 1);
    page->out = output_new_in_memory();
    page->out->columns = columns;
    page->out->colour = colour;
    page->rows = g_array_new(false, false, sizeof(struct row));
    g_array_set_clear_func(page->rows, clear_row);
    return page;
}

void page_free(struct page *page)
{
    output_free(page->out);
    g_free(page->heading);
    g_array_unref(page->rows);
    g_free(page);
}

void page_end_heading(struct page *page)
{
    page->heading = output_take_text(page->out);
}

void page_end_row(struct page *page, struct row row, const char *words)
{
    row.text = output_take_text(page->out);
    row.words = text_safe(words);
    g_array_append_val(page->rows, row);
}

/* Also notes the style in which the line ends. */
static char *without_styles(const char *text, enum style *style)
{
    GString *plain = g_string_new(NULL);
    while (*text) {
        const char *after = output_read_style(text, style);
        if (!after)
            g_string_append_c(plain, *text);
        text = after ? after : text + 1;
    }
    return g_string_free(plain, false);
}

void page_end_lines(struct page *page)
{
    g_autofree char *text = output_take_text(page->out);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    enum style style = STYLE_PLAIN;
    for (char **line = lines; *line; line++) {
        enum style first_style = style;
        g_autofree char *plain = without_styles(*line, &style);
        if (!line[1] && !*plain)
            break;
        output_style(page->out, first_style);
        output_text(page->out, *line);
        page_end_row(page, (struct row){0}, plain);
    }
}

bool row_matches(const struct row *row, const char *wanted)
{
    return strcasestr(row->words, wanted) != NULL;
}

void page_filter(struct page *page, const char *wanted)
{
    struct row *rows = (struct row *)page->rows->data;
    unsigned kept = 0;
    for (unsigned start = 0, end = 0; start < page->rows->len; start = end) {
        bool matches = false;
        do
            matches |= row_matches(&rows[end++], wanted);
        while (end < page->rows->len && rows[end].depth);
        for (unsigned i = start; matches && i < end; i++) {
            struct row dropped = rows[kept];
            rows[kept++] = rows[i];
            rows[i] = dropped;
        }
    }
    g_array_set_size(page->rows, kept);
}
