/* One metric, as a list of sites with their callers or as a tree. */
#include <inttypes.h>

#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/views/holders.h"
#include "reader/views/memory_chart.h"
#include "reader/views/profile_table.h"
#include "reader/views/report.h"
#include "reader/views/rss_parts.h"
#include "reader/views/run_end.h"

enum { CODE_INDENT = 8, CALLER_INDENT = CODE_INDENT + 2 };

struct page {
    struct output *out;
    struct folding *folding;
    const struct profile *profile;
    const struct metric *metric;
    const struct report_layout *layout;
};

static uint64_t weight(const struct page *page, struct amount amount)
{
    return amount_weight(amount, page->metric->order);
}

/* `above` is the line that was printed before it. */
static void print_caller(const struct page *page, const struct code_node *node,
                         const struct code_node *above, struct amount of_site)
{
    struct output *out = page->out;
    unsigned others = 0;
    for (const struct code_node *other = node->next_sibling; other; other = other->next_sibling)
        others++;
    uint64_t own = weight(page, node->total);
    bool parts = own != weight(page, above->total);
    output_styled_printf(out, STYLE_FAINT, "%*s    ", CODE_INDENT - 2,
                         parts ? format_share(own, weight(page, of_site)).text : "");
    size_t used = CALLER_INDENT;
    used += print_code_after(out, node->code, above->code, STYLE_PLAIN, out->columns - used);
    g_autofree char *remark =
        others ? g_strdup_printf("(+%u other caller%s)", others, plural(others)) : g_strdup("");
    end_line_with(out, used, remark);
}

static uint64_t length_of_chain(const struct code_node *node)
{
    uint64_t length = 0;
    for (; node; node = node->first_child)
        length++;
    return length;
}

/* How many frames to pass over, from `node` on: those of libraries that lie before more of the
 * user's code. The one which that calls stays if both fit in the `lines` that are left. */
static unsigned library_frames_at(const struct page *page, const struct code_node *node,
                                  uint64_t lines)
{
    enum { FEWEST_WORTH_A_LINE = 2 };
    unsigned run = 0;
    for (; node && !folding_is_users(page->folding, node->code); node = node->first_child)
        run++;
    if (!node)
        return 0;
    if (lines == 1)
        return run;
    return run > FEWEST_WORTH_A_LINE || run >= lines ? run - 1 : 0;
}

/* Follows the largest caller at each level, and gives its share of the site where others part.
 * Where not all fit, libraries give way to the user's code. */
static void print_callers(const struct page *page, const struct site_group *group)
{
    struct tree_shape shape = shape_of_layout(page->layout, page->metric);
    shape.direction = BOTTOM_UP;
    shape.depth = 0;
    g_autofree struct code_node *root = code_tree_new(group->sites, page->folding, shape, NULL);
    const struct code_node *above = root->first_child;
    uint64_t lines = page->layout->depth ? page->layout->depth - 1 : UINT64_MAX;
    for (; lines && above && above->first_child; lines--) {
        const struct code_node *node = above->first_child;
        unsigned skipped = length_of_chain(node) > lines ? library_frames_at(page, node, lines) : 0;
        if (skipped) {
            output_styled_printf(page->out, STYLE_FAINT, "%*s... %u library frame%s", CALLER_INDENT,
                                 "", skipped, plural(skipped));
            output_char(page->out, '\n');
        }
        for (; skipped; skipped--)
            node = node->first_child;
        print_caller(page, node, above, group->amount);
        above = node;
    }
}

static void print_details(const struct page *page, const struct site_group *group, size_t indent)
{
    if (!page->metric->describe)
        return;
    g_autofree char *details = page->metric->describe(group->amount, group->details);
    print_sentence(page->out, details, indent);
}

static uint64_t error_of_bytes(const struct profile *profile, const struct site_group *group)
{
    uint32_t least_size = 0;
    FOR_EACH (const struct site, site, group->sites)
        least_size = lesser_size(least_size, profile_least_size(profile, site->stack));
    return profile_error(profile, group->amount, least_size).bytes;
}

static void print_stack_entry(const struct page *page, const struct site_group *group,
                              struct amount whole)
{
    struct output *out = page->out;
    output_styled_printf(out, STYLE_STRONG, "\n%6s  %s",
                         format_share(weight(page, group->amount), weight(page, whole)).text,
                         format_amount(page->metric, group->amount).text);
    if (page->profile->sample_interval)
        output_printf(out, " (estimated, +/- %s)",
                      format_bytes(error_of_bytes(page->profile, group)).text);
    output_char(out, '\n');
    print_details(page, group, CODE_INDENT);

    output_spaces(out, CODE_INDENT);
    size_t used = print_code(out, group->code, STYLE_CODE, out->columns - CODE_INDENT);
    bool is_telling = group->via && group->via->place.location.function &&
                      folding_reason(page->folding, group->via) == FOLDED_KNOWN;
    g_autofree char *via =
        g_strconcat(is_telling ? "via " : "", is_telling ? group->via->short_name : "", NULL);
    end_line_with(out, CODE_INDENT + used, via);
    print_callers(page, group);
}

static void print_row(const struct page *page, const struct code *code, struct amount amount,
                      struct amount whole)
{
    struct output *out = page->out;
    print_amount(out, amount, whole, page->metric->order);
    print_code(out, code, STYLE_CODE, out->columns - AMOUNT_COLUMNS);
    output_char(out, '\n');
}

static void print_list(const struct page *page, const char *title, const struct site_list *list)
{
    static const char *const things[] = {
        [MERGE_LINE] = " call sites",
        [MERGE_FUNCTION] = " functions",
        [MERGE_MODULE] = " modules",
        [MERGE_STACK] = " stacks",
    };
    enum merging merging = page->layout->merging;
    g_autoptr(GPtrArray) groups =
        site_groups_new(page->metric, list->sites, page->folding, merging);
    unsigned shown = rows_to_show(page->layout->top, groups->len);
    print_heading(page->out, title, shown, groups->len, things[merging]);
    for (unsigned i = 0; i < shown; i++) {
        const struct site_group *group = groups->pdata[i];
        if (merging == MERGE_LINE || merging == MERGE_STACK) {
            print_stack_entry(page, group, list->total);
        } else {
            print_row(page, group->code, group->amount, list->total);
            print_details(page, group, AMOUNT_COLUMNS + 2);
        }
    }
}

static void begin_tree_row(const struct page *page, struct amount amount, struct amount whole,
                           size_t indent, bool forks)
{
    print_amount(page->out, amount, whole, page->metric->order);
    output_spaces(page->out, indent);
    output_styled(page->out, STYLE_FAINT, forks ? "- " : "");
}

/* Only a fork is indented, and marked with dashes, so that deep stacks stay legible. */
static void print_branches(const struct page *page, const struct code_node *parent,
                           struct amount whole, size_t indent)
{
    enum { NARROWEST_CODE = 40 };
    struct output *out = page->out;
    uint64_t top = page->layout->top;
    uint64_t least = top ? weight(page, whole) / 100 : 0;
    const struct code_node *node = parent->first_child;
    bool forks = node && (node->next_sibling || !parent->code);
    size_t inner = indent + (forks ? 2 : 0);
    size_t columns = out->columns - MIN(out->columns, AMOUNT_COLUMNS + inner);
    for (uint64_t shown = 0; node && (!top || shown < top) && weight(page, node->total) >= least;
         node = node->next_sibling, shown++) {
        begin_tree_row(page, node->total, whole, indent, forks);
        print_code_after(out, node->code, parent->code, STYLE_CODE, MAX(columns, NARROWEST_CODE));
        output_char(out, '\n');
        print_branches(page, node, whole, inner);
    }
    struct amount rest = {0};
    unsigned count = 0;
    for (; node; node = node->next_sibling, count++)
        amount_add(&rest, node->total);
    if (count && weight(page, rest) >= least) {
        begin_tree_row(page, rest, whole, indent, forks);
        output_printf(out, "(%u more)\n", count);
    }
}

static void print_tree(const struct page *page, const char *subject, const struct site_list *list)
{
    struct tree_shape shape = shape_of_layout(page->layout, page->metric);
    g_autofree struct code_node *root = code_tree_new(list->sites, page->folding, shape, NULL);
    g_autofree char *title =
        g_strdup_printf("%s, %s", subject,
                        shape.direction == TOP_DOWN ? "from callers down" : "with callers beneath");
    print_heading(page->out, title, 0, 0, "");
    print_branches(page, root, list->total, 0);
    if (root->self.bytes || root->self.blocks)
        print_row(page, NULL, root->self, list->total);
}

static void print_unjoined(const struct page *page, const struct profile *profile)
{
    static const struct metric threads = {.noun = "thread", .order = BY_BYTES};
    struct page of_threads = *page;
    of_threads.metric = &threads;
    if (profile->unjoined.sites->len)
        print_list(&of_threads, "Stacks of threads that were never joined, by creator",
                   &profile->unjoined);
}

static void print_set_apart(const struct page *page, const struct profile *profile)
{
    if (profile->runtime.sites->len && page->layout->lists_runtime) {
        print_list(page, "The runtimes' own", &profile->runtime);
    } else if (profile->runtime.sites->len) {
        output_printf(page->out, "\nNot counted: %s of the runtimes' own (--runtime lists them).\n",
                      format_amount(page->metric, profile->runtime.total).text);
    }
    if (profile->suppressed.sites->len)
        output_printf(page->out, "\nSuppressed: %s.\n",
                      format_amount(page->metric, profile->suppressed.total).text);
}

/* Points to the moment at which --at has the most to explain. */
static void print_widest_gap(struct output *out, struct analysis *analysis)
{
    g_autoptr(GArray) points = timeline_points(analysis->timeline, TIMELINE_CAPACITY);
    const struct timeline_point *widest = NULL;
    uint64_t widest_gap = 0;
    FOR_EACH (const struct timeline_point, point, points) {
        uint64_t rss = point->last[MEMORY_RSS];
        uint64_t gap = rss - MIN(rss, point->highest[MEMORY_HEAP]);
        /* The start of a plateau, which comes before any clearing up at the end. */
        if (gap > widest_gap + widest_gap / 20) {
            widest = point;
            widest_gap = gap;
        }
    }
    if (!widest)
        return;
    uint64_t time_ns = widest->end_ns - stream_times(analysis->stream).start_ns;
    g_autofree char *sentence = g_strdup_printf(
        "RSS also holds code, stacks, mappings and free pages; --by rss splits it. It stood "
        "furthest above the heap at %s, with %s against %s; to see that moment, add --at %" PRIu64
        "us.",
        format_duration(time_ns).text, format_bytes(widest->last[MEMORY_RSS]).text,
        format_bytes(widest->last[MEMORY_HEAP]).text, time_ns / 1000);
    output_char(out, '\n');
    print_sentence(out, sentence, 0);
}

void print_report_text(struct output *out, struct analysis *analysis, const struct profile *profile,
                       const struct report_layout *layout)
{
    const struct metric *metric = profile->metric;
    if (metric == &leaks_metric)
        print_death(out, &analysis->live);
    print_sentence(out, profile->headline ? profile->headline : "The answer is unknown.", 0);
    if (profile->caveat)
        print_sentence(out, profile->caveat, 0);
    if (profile->certainty == ANSWER_UNKNOWN)
        return;
    if (metric->shows_timeline)
        print_memory_chart(out, analysis->timeline, stream_times(analysis->stream).start_ns);
    if (metric->shows_timeline && metric->takes_moment && !analysis->settings.at_present)
        print_widest_gap(out, analysis);

    if (metric == &rss_metric)
        print_rss_parts(out, &profile->rss, &stream_rss_splits(analysis->stream)->latest.parts);
    if (metric->leads_with_table)
        print_profile_table(out, profile, layout->top);

    const struct page page = {out, analysis_folding(analysis), profile, metric, layout};
    const char *title = analysis->settings.at_present ? "At that moment" : metric->title;
    if (profile->main.sites->len && layout->is_tree)
        print_tree(&page, title, &profile->main);
    else if (metric == &holders_metric && layout->merging == MERGE_LINE)
        print_holders(out, analysis, profile, layout->top);
    else if (profile->main.sites->len)
        print_list(&page, title, &profile->main);
    print_unjoined(&page, profile);
    print_set_apart(&page, profile);
    if (!metric->leads_with_table)
        print_profile_table(out, profile, layout->top);
    print_folded_wrappers(out, page.folding);
}

void print_report_sites(struct output *out, struct analysis *analysis,
                        const struct profile *profile, const struct report_layout *layout)
{
    const struct page page = {out, analysis_folding(analysis), profile, profile->metric, layout};
    if (profile->main.sites->len)
        print_list(&page, profile->metric->title, &profile->main);
    print_unjoined(&page, profile);
}
