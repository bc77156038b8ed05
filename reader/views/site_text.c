#include "reader/views/site_text.h"

#include <inttypes.h>

#include "reader/analyses/code/runtimes.h"
#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/base/units.h"

enum {
    SHORTEST_TELLING_NAME = 12,
    SHORTEST_USEFUL_NAME = 24,
    MOST_WRAPPERS_NAMED = 6,
    LONGEST_WRAPPER_NAME = 40
};

void print_amount(struct output *out, struct amount amount, struct amount whole,
                  enum amount_order order)
{
    output_printf(out, "%6s %9s %11sx  ",
                  format_share(amount_weight(amount, order), amount_weight(whole, order)).text,
                  format_bytes(amount.bytes).text, format_count(amount.blocks).text);
}

struct part {
    const char *before;
    char *text; /* safe */
    enum style style;
};

static struct part position_part(const struct code *line)
{
    /* With as many folders as it takes to tell its function from a namesake. */
    unsigned components = 1;
    for (const char *at = line->at[GRAIN_FUNCTION]->place_in_label; at && *at; at++)
        components += *at == '/';
    g_autofree char *position = g_strdup_printf("%s:%" PRIu32, code_file_ending(line, components),
                                                line->place.location.line);
    return (struct part){" ", text_safe(position), STYLE_PLAIN};
}

/* A name loses its outer scopes before it is cut, unless all that would be left is a word like
 * "run". A scope with template arguments stays, as they tell instances apart. The caller frees the
 * result. */
static char *fit_name(const char *safe, size_t columns)
{
    for (const char *scope; text_width(safe) > columns && (scope = strstr(safe, "::")) &&
                            strlen(scope) > SHORTEST_TELLING_NAME &&
                            scope < safe + strcspn(safe, "<{ ");)
        safe = scope + strlen("::");
    return text_cut_middle(safe, columns);
}

static size_t width_of_parts(const struct part *parts, size_t count, size_t longest)
{
    size_t width = 0;
    for (size_t i = 0; i < count; i++) {
        g_autofree char *text = fit_name(parts[i].text, longest);
        width += strlen(parts[i].before) + text_width(text);
    }
    return width;
}

/* Cuts the longest names first, since the last caller may be all that tells two sites apart. Only
 * parts after the first `needed` may be left out. Frees the texts, and returns the columns that
 * they took. */
static size_t print_parts(struct output *out, const struct part *parts, size_t count, size_t needed,
                          size_t columns)
{
    size_t shown = count;
    while (shown > needed && width_of_parts(parts, shown, SHORTEST_USEFUL_NAME) > columns)
        shown--;
    size_t longest = columns;
    while (longest && width_of_parts(parts, shown, longest) > columns)
        longest--;
    size_t width = width_of_parts(parts, shown, longest);
    for (size_t i = 0; i < shown; i++) {
        g_autofree char *text = fit_name(parts[i].text, longest);
        output_styled(out, STYLE_FAINT, parts[i].before);
        output_styled(out, parts[i].style, text);
    }
    while (count)
        g_free(parts[--count].text);
    return width;
}

static size_t print_no_stack(struct output *out)
{
    static const char words[] = "[no stack]";
    output_styled(out, STYLE_FAINT, words);
    return strlen(words);
}

size_t print_code(struct output *out, const struct code *code, enum style style, size_t columns)
{
    return print_code_after(out, code, NULL, style, columns);
}

size_t print_code_after(struct output *out, const struct code *code, const struct code *above,
                        enum style style, size_t columns)
{
    if (!code)
        return print_no_stack(out);
    const struct code *module = code->at[GRAIN_MODULE];
    struct part parts[3] = {{"", text_safe(code->label), style}};
    size_t count = 1;
    if (code_is_line(code))
        parts[count++] = position_part(code);
    bool needs_module =
        !code_is_line(code) || (code_shares_its_name(module) && !code_is_in_script_file(code));
    if (needs_module && code != module && !(above && above->at[GRAIN_MODULE] == module) &&
        code->place.location.function && code->place.module &&
        !(code->place_in_label && code_is_in_script_file(code)) &&
        text_width(parts[0].text) + strlen(" in ") + strlen(module->label) <= columns)
        parts[count++] = (struct part){" in ", text_safe(module->label), STYLE_FAINT};
    return print_parts(out, parts, count, 1, columns);
}

static void print_call_site(struct output *out, const struct call_site *site, size_t columns)
{
    if (!site->depth) {
        print_no_stack(out);
        return;
    }
    /* One position is given: the user's own, if there is one. */
    unsigned positioned = site->is_in_library ? 1 : 0;
    struct part parts[CALL_SITE_DEPTH + 1];
    size_t count = 0;
    for (unsigned i = 0; i < site->depth; i++) {
        const char *arrow = site->after_gap[i] ? " << " : " < ";
        parts[count++] = (struct part){i ? arrow : "", text_safe(site->codes[i]->label),
                                       i ? STYLE_PLAIN : STYLE_CODE};
        if (i == positioned && code_is_line(site->codes[i]))
            parts[count++] = position_part(site->codes[i]);
    }
    print_parts(out, parts, count, positioned + 1, columns);
}

void print_top_call_sites(struct output *out, const char *title, const GArray *sites,
                          enum amount_order order, struct folding *folding, uint64_t top)
{
    g_autoptr(GPtrArray) merged = call_sites_from(sites, order, folding);
    struct amount sum = {0};
    bool any_stack = false;
    FOR_EACH_POINTER (const struct call_site, site, merged) {
        amount_add(&sum, site->amount);
        any_stack |= site->depth > 0;
    }
    if (!any_stack)
        return;

    unsigned shown = rows_to_show(top, merged->len);
    print_heading(out, title, shown, merged->len, " call sites");
    for (unsigned i = 0; i < shown; i++) {
        const struct call_site *site = merged->pdata[i];
        print_amount(out, site->amount, sum, order);
        print_call_site(out, site, out->columns - AMOUNT_COLUMNS);
        output_char(out, '\n');
    }
}

void print_top_losses(struct output *out, const struct profile *profile, struct folding *folding,
                      uint64_t top)
{
    g_autofree char *title = g_strdup_printf(
        "Unreachable: %s%s", profile->certainty == ANSWER_AT_LEAST ? "at least " : "",
        format_bytes(profile->main.total.bytes).text);
    print_top_call_sites(out, title, profile->main.sites, BY_BYTES, folding, top);
    print_top_call_sites(out, "Stacks of threads that were never joined", profile->unjoined.sites,
                         BY_BYTES, folding, top);
    print_leaks_set_apart(out, profile);
}

void print_leaks_set_apart(struct output *out, const struct profile *profile)
{
    if (profile->runtime.sites->len)
        output_printf(out, "  Besides, the runtimes keep %s for themselves.\n",
                      format_bytes(profile->runtime.total.bytes).text);
    if (profile->suppressed.sites->len)
        output_printf(out, "  Suppressions hide %s.\n",
                      format_bytes(profile->suppressed.total.bytes).text);
}

/* Overloads and instances of a template read the same, and are named once. So is libc. */
static void append_wrappers(GString *text, const GPtrArray *wrappers, struct folding *folding,
                            enum fold_reason reason, const char *label)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_POINTER (const struct code, code, wrappers) {
        if (folding_reason(folding, code) != reason)
            continue;
        if (reason == FOLDED_KNOWN && code_is_in_system_library(code) &&
            !code_is_known_allocator(code))
            code = code->at[GRAIN_MODULE];
        if (!g_hash_table_add(names, code->short_name) ||
            g_hash_table_size(names) > MOST_WRAPPERS_NAMED)
            continue;
        g_autofree char *safe = text_safe(code->short_name);
        g_autofree char *name = fit_name(safe, LONGEST_WRAPPER_NAME);
        g_string_append_printf(text, "%s%s", g_hash_table_size(names) == 1 ? label : ", ", name);
    }
    unsigned count = g_hash_table_size(names);
    if (count > MOST_WRAPPERS_NAMED)
        g_string_append_printf(text, " and %u more", count - MOST_WRAPPERS_NAMED);
    if (count)
        g_string_append_c(text, '.');
}

void print_folded_wrappers(struct output *out, struct folding *folding)
{
    g_autoptr(GPtrArray) wrappers = folding_list(folding);
    if (!wrappers->len)
        return;
    g_autoptr(GString) text = g_string_new("Wrappers were folded (--no-fold shows them).");
    append_wrappers(text, wrappers, folding, FOLDED_NAMED, " As asked: ");
    append_wrappers(text, wrappers, folding, FOLDED_FOUND, " Found in the trace: ");
    append_wrappers(text, wrappers, folding, FOLDED_KNOWN, " Known: ");
    output_char(out, '\n');
    output_style(out, STYLE_FAINT);
    output_wrapped(out, text->str, 0);
    output_style(out, STYLE_PLAIN);
}

void end_line_with(struct output *out, size_t used, const char *raw)
{
    g_autofree char *remark = text_safe(raw);
    if (*remark && used + 2 + text_width(remark) <= out->columns) {
        output_spaces(out, 2);
        output_styled(out, STYLE_FAINT, remark);
    }
    output_char(out, '\n');
}
