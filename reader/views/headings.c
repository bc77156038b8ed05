#include "reader/views/headings.h"

#include "reader/base/text.h"
#include "reader/base/units.h"

void print_heading(struct output *out, const char *title, size_t shown, size_t count,
                   const char *things)
{
    output_char(out, '\n');
    output_styled(out, STYLE_STRONG, title);
    if (shown < count)
        output_styled_printf(out, STYLE_FAINT, " (%zu of %s%s)", shown, format_count(count).text,
                             things);
    output_char(out, '\n');
}

void print_sentence(struct output *out, const char *raw, size_t indent)
{
    g_autofree char *safe = text_safe(raw);
    output_spaces(out, indent);
    output_wrapped(out, safe, indent);
}

void print_sentences(struct output *out, const GPtrArray *sentences)
{
    for (unsigned i = 0; i < sentences->len; i++)
        print_sentence(out, sentences->pdata[i], 2);
}
