#include "reader/views/headings.h"

#include "reader/base/text.h"
#include "reader/base/units.h"

void print_heading(struct output *out, const char *title, size_t shown, size_t count,
                   const char *things)
{
    output_char(out, '\n');
    output_styled(out, STYLE_STRONG, title);
    output_style(out, STYLE_FAINT);
    if (shown < count)
        output_printf(out, " (%zu of %s%s)", shown, format_count(count).text, things);
    output_style(out, STYLE_PLAIN);
    output_char(out, '\n');
}

void print_sentences(struct output *out, const GPtrArray *sentences)
{
    for (unsigned i = 0; i < sentences->len; i++) {
        g_autofree char *sentence = text_safe(g_ptr_array_index(sentences, i));
        output_spaces(out, 2);
        output_wrapped(out, sentence, 2);
    }
}
