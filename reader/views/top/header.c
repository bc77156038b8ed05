#include "reader/views/top/header.h"

#include "reader/base/text.h"
#include "reader/views/figures.h"
#include "reader/views/gaps.h"
#include "reader/views/processes.h"
#include "reader/views/rss_parts.h"
#include "reader/views/run_end.h"

enum { NARROWEST_COMMAND = 12, FIGURES_IN_LINE = 4, LABEL_WIDTH = 9, FIGURE_WIDTH = 20 };

/* The caller frees it. */
static char *describe_state(const struct watch *watch, const struct process *first)
{
    const struct stats *stats = watch->now->stats;
    struct short_text time = format_duration(stats->times.to_ns - stats->times.start_ns);
    struct output *out = output_new_in_memory();
    output_printf(out, "pid %d", first->pid);
    if (stats->processes->len > 1)
        output_printf(out, " and %s more", format_count(stats->processes->len - 1).text);
    output_text(out, ", ");
    if (watch->is_behind && watch->bytes_in_all)
        output_printf(out, "%s read, at",
                      format_share(watch->bytes_read, watch->bytes_in_all).text);
    else if (watch->is_behind)
        output_text(out, "catching up, at");
    else if (!watch->finished)
        output_text(out, "running for");
    else
        print_run_end(out, stats);
    output_printf(out, "%s %s", watch->finished ? " after" : "", time.text);
    char *text = output_take_text(out);
    output_free(out);
    return text;
}

static void print_title(struct output *out, const struct watch *watch)
{
    const struct process_stats *first = stats_first_process(watch->now->stats);
    if (!first) {
        output_text(out, watch->finished ? "There is no process to show.\n" : "Reading...\n");
        return;
    }
    g_autofree char *state = describe_state(watch, first->process);
    size_t room = MAX(out->columns, text_width(state) + 2 + NARROWEST_COMMAND) - text_width(state);
    g_autofree char *label = process_label(watch->analysis->trace, first->process, room - 2);
    output_styled(out, STYLE_STRONG, label);
    output_spaces(out, room - MIN(room, text_width(label)));
    output_styled(out, watch->finished || watch->is_behind ? STYLE_WARNING : STYLE_GOOD, state);
    output_char(out, '\n');
}

struct labelled {
    const char *label;
    struct short_text value;
};

/* Those that do not fit are left out, so that no number is cut. */
static void print_figures(struct output *out, const struct labelled *figures)
{
    size_t used = 0;
    for (size_t i = 0; i < FIGURES_IN_LINE; i++) {
        size_t start = i ? MAX(i * FIGURE_WIDTH, used + 1) : 0;
        size_t end = start + LABEL_WIDTH + strlen(figures[i].value.text);
        if (end > out->columns)
            break;
        output_spaces(out, start - used);
        output_styled(out, STYLE_FAINT, figures[i].label);
        output_spaces(out, LABEL_WIDTH - strlen(figures[i].label));
        output_styled(out, STYLE_STRONG, figures[i].value.text);
        used = end;
    }
    output_char(out, '\n');
}

static void print_present(struct output *out, const struct watch *watch)
{
    const struct figures *now = &watch->now->stats->all;
    const struct figures *before = watch->before ? &watch->before->stats->all : now;
    uint64_t ns = watch_elapsed_ns(watch);
    const struct labelled memory[] = {
        {"Heap", bytes_cell(now->heap_bytes)},
        {"Peak", bytes_cell(now->peak_bytes)},
        {"RSS", bytes_cell(now->rss_bytes)},
        {"Mapped", bytes_cell(now->mapped_bytes)},
    };
    const struct labelled rates[] = {
        {"Allocs/s", count_cell(figure_rate(now->allocations, before->allocations, ns))},
        {"Frees/s", count_cell(figure_rate(now->frees, before->frees, ns))},
        {"Bytes/s", bytes_cell(figure_rate(now->bytes_allocated, before->bytes_allocated, ns))},
        {"Allocs", count_cell(now->allocations)},
    };
    print_figures(out, memory);
    print_figures(out, rates);
}

static void print_whole_run(struct output *out, const struct stats *stats)
{
    const struct figures *all = &stats->all;
    const struct figure zero = {.known = true};
    uint64_t ns = stats->times.to_ns - stats->times.from_ns;
    const struct labelled memory[] = {
        {"Unfreed", bytes_cell(all->live_bytes)},
        {"Peak", bytes_cell(all->peak_bytes)},
        {"Peak RSS", bytes_cell(all->peak_rss_bytes)},
        {"Bytes", bytes_cell(all->bytes_allocated)},
    };
    const struct labelled rates[] = {
        {"Allocs/s", count_cell(figure_rate(all->allocations, zero, ns))},
        {"Frees/s", count_cell(figure_rate(all->frees, zero, ns))},
        {"Bytes/s", bytes_cell(figure_rate(all->bytes_allocated, zero, ns))},
        {"Allocs", count_cell(all->allocations)},
    };
    print_figures(out, memory);
    print_figures(out, rates);
}

static void print_gaps(struct output *out, const struct stats *stats)
{
    static const struct {
        unsigned gaps;
        const char *sign;
    } signs[] = {
        {GAP_LOST | GAP_MISSED_SAMPLES | GAP_LEDGER_FULL, "LOST "},
        {GAP_DAMAGED, "DAMAGED "},
        {GAP_SAMPLED, "SAMPLED "},
        {GAP_COUNTERS, "COUNTERS "},
        {GAP_PAUSED, "PAUSED "},
        {GAP_UNTRACED, "UNTRACED "},
    };
    g_autoptr(GPtrArray) sentences = describe_gaps(stats);
    if (!sentences->len)
        return;
    size_t used = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        if (stats->all.heap.gaps & signs[i].gaps) {
            output_styled(out, STYLE_WARNING, signs[i].sign);
            used += strlen(signs[i].sign);
        }
    }
    g_autofree char *safe = text_safe(g_ptr_array_index(sentences, 0));
    g_autofree char *cut = text_cut_end(safe, out->columns - MIN(used, out->columns));
    output_printf(out, "%s\n", cut);
}

static void print_far_rss(struct output *out, const struct rss_parts *parts)
{
    if (!parts->processes)
        return;
    g_autofree char *text = describe_rss_parts(parts);
    g_autofree char *cut = text_cut_end(text, out->columns - MIN(LABEL_WIDTH, out->columns));
    output_styled(out, STYLE_FAINT, "RSS is   ");
    output_printf(out, "%s\n", cut);
}

void print_top_header(struct output *out, const struct watch *watch)
{
    const struct stats *stats = watch->now->stats;
    print_title(out, watch);
    if (watch->finished)
        print_whole_run(out, stats);
    else
        print_present(out, watch);
    print_far_rss(out, &stats->far_rss);
    if (stats->processes->len || watch->finished)
        print_gaps(out, stats);
}
