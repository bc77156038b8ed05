/* The views that are text: most of it is what other commands print. */
#include "reader/views/latency.h"
#include "reader/views/named_heaps.h"
#include "reader/views/site_text.h"
#include "reader/views/stats_summary.h"
#include "reader/views/tasks.h"
#include "reader/views/top/views.h"

enum { MOST_TASKS = 1000 };

static void fill_tasks(struct page *page, struct watch *watch,
                       G_GNUC_UNUSED struct view_choices *choices)
{
    tasks_finish(watch->tasks);
    print_tasks_text(page->out, watch->analysis->trace, watch->tasks, MOST_TASKS);
    page_end_lines(page);
}

static void fill_latency(struct page *page, struct watch *watch,
                         G_GNUC_UNUSED struct view_choices *choices)
{
    struct latency *latency =
        latency_new(watch->analysis->tally, watch->calls, watch->spans, watch->collector);
    if (!latency->timed)
        print_sentence(page->out,
                       "Allocator calls are not timed. Start the program with LIBTRACE_LATENCY=1, "
                       "or with 'tracereader top --latency -- PROGRAM'.",
                       0);
    print_latency_figures(page->out, latency, watch->analysis->symbols, WATCH_SLOW_CALLS);
    g_autoptr(GPtrArray) limits = describe_latency_limits(latency);
    output_char(page->out, '\n');
    print_sentences(page->out, limits);
    latency_free(latency);
    page_end_lines(page);
}

static void fill_summary(struct page *page, struct watch *watch,
                         G_GNUC_UNUSED struct view_choices *choices)
{
    print_stats_summary(page->out, watch->now->stats);
    print_named_heaps(page->out, watch->now->stats);
    print_folded_wrappers(page->out, analysis_folding(watch->analysis));
    if (watch->notes && watch->notes->len) {
        print_heading(page->out, "Notes", 0, 0, "");
        print_sentences(page->out, watch->notes);
    }
    page_end_lines(page);
}

static void fill_output(struct page *page, struct watch *watch,
                        G_GNUC_UNUSED struct view_choices *choices)
{
    if (!watch->program_output->length)
        output_styled(page->out, STYLE_FAINT, "The program has printed nothing.");
    for (const GList *line = watch->program_output->head; line; line = line->next)
        output_printf(page->out, "%s\n", (const char *)line->data);
    page_end_lines(page);
}

struct definition {
    const char *term, *meaning;
};

static void print_definitions(struct output *out, const char *title, const struct definition *list)
{
    enum { TERM_WIDTH = 20 };
    print_heading(out, title, 0, 0, "");
    for (; list->term; list++) {
        output_styled_printf(out, STYLE_CODE, "  %-*s", TERM_WIDTH - 2, list->term);
        output_wrapped(out, list->meaning, TERM_WIDTH);
    }
}

static void fill_help(struct page *page, G_GNUC_UNUSED struct watch *watch,
                      G_GNUC_UNUSED struct view_choices *choices)
{
    static const struct definition keys[] = {
        {"Up Down", "move; also PgUp, PgDn, Home and End"},
        {"Tab Shift-Tab", "the next or the previous view; also 1 to 7"},
        {"Enter + -", "show or hide a site's callers; also Right and Left"},
        {"*", "open the first caller at every level: one whole stack"},
        {"F3 /", "search; F3 or n finds the next"},
        {"F4 \\", "show only the rows that match; Esc shows all again"},
        {"F6 > <", "sort by the next or the previous column; I inverts"},
        {"m", "merge sites by line, function or module"},
        {"c Z", "hide the chart; freeze the screen, while reading goes on"},
        {"F10 q", "quit; this ends only a program that top has started"},
        {0},
    };
    static const struct definition figures[] = {
        {"live, blocks", "still allocated: now, or at the end of what has ended"},
        {"growth/s", "the change in live bytes, over the last second or two"},
        {"allocs, bytes", "all that was allocated, freed or not"},
        {"at peak", "held when the whole heap was at its highest"},
        {"temporary", "blocks freed before their thread's next allocation"},
        {"~ > -", "an estimate; at least this much; cannot be known"},
        {0},
    };
    print_definitions(page->out, "Keys", keys);
    print_definitions(page->out, "Figures", figures);
    page_end_lines(page);
}

const struct view tasks_view = {.title = "Tasks", .fill = fill_tasks};
const struct view latency_view = {.title = "Latency", .fill = fill_latency};
const struct view summary_view = {.title = "Summary", .fill = fill_summary};
const struct view output_view = {.title = "Output", .follows_end = true, .fill = fill_output};
const struct view help_view = {.title = "Help", .fill = fill_help};
