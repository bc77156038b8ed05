#include "reader/views/holders.h"

#include "reader/analyses/reachability/holders.h"
#include "reader/base/containers.h"
#include "reader/base/units.h"
#include "reader/views/site_json.h"

enum { INDENT = 8, SITES_OF_HOLDER = 3 };

static const char *what_it_is(enum holder_kind kind)
{
    static const char *const phrases[HOLDER_KIND_COUNT + 1] = {
        [HOLDER_GLOBAL] = ", held by a global",
        [HOLDER_SHARED] = ", held by each of several globals",
        [HOLDER_THREAD_LOCAL] = ", held by a thread",
        [HOLDER_FRAME] = ", held by a function's frame",
        [HOLDER_MAPPING] = ", held by a mapping",
    };
    return phrases[kind] ? phrases[kind] : "";
}

static void print_holder(struct output *out, struct analysis *analysis,
                         const struct named_holder *holder, struct amount whole)
{
    output_styled_printf(out, STYLE_STRONG, "\n%6s  %s",
                         format_share(holder->amount.bytes, whole.bytes).text,
                         format_amount(&holders_metric, holder->amount).text);
    output_printf(out, "%s\n", what_it_is(holder->kind));
    g_autofree char *chain = holder_chain_text(holder);
    print_sentence(out, chain, INDENT);

    g_autoptr(GPtrArray) groups =
        site_groups_new(&holders_metric, holder->sites, analysis_folding(analysis), MERGE_LINE);
    for (unsigned i = 0; i < rows_to_show(SITES_OF_HOLDER, groups->len); i++) {
        const struct site_group *group = groups->pdata[i];
        output_spaces(out, INDENT);
        print_amount(out, group->amount, holder->amount, BY_BYTES);
        print_code(out, group->code, STYLE_CODE, out->columns - INDENT - AMOUNT_COLUMNS);
        output_char(out, '\n');
    }
}

void print_holders(struct output *out, struct analysis *analysis, const struct profile *profile,
                   uint64_t top)
{
    g_autoptr(GPtrArray) holders = holders_list(analysis);
    unsigned shown = rows_to_show(top, holders->len);
    if (shown)
        print_heading(out, "Holders", shown, holders->len, "");
    for (unsigned i = 0; i < shown; i++)
        print_holder(out, analysis, holders->pdata[i], profile->main.total);
}

static void json_holder(struct json *json, const struct named_holder *holder,
                        struct stack_printer *printer, uint64_t top)
{
    json_open(json, NULL, '{');
    json_string(json, "name", holder->name);
    json_string(json, "kind", holder_kind_name(holder->kind));
    json_amount(json, holder->amount);
    json_open(json, "chain", '[');
    FOR_EACH (const struct chain_link, link, holder->chain) {
        json_open(json, NULL, '{');
        json_amount(json, link->amount);
        json_code(json, link->code);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_sites(json, "sites", holder->sites, top, printer, NULL);
    json_close(json, '}');
}

void json_holders(struct json *json, struct analysis *analysis, struct stack_printer *printer,
                  uint64_t top)
{
    g_autoptr(GPtrArray) holders = holders_list(analysis);
    json_unsigned(json, "holder_count", holders->len);
    json_open(json, "holders", '[');
    for (unsigned i = 0; i < rows_to_show(top, holders->len); i++)
        json_holder(json, holders->pdata[i], printer, top);
    json_close(json, ']');
}
