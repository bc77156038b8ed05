#include "reader/exports/excerpt.h"

#include <string.h>

#include "reader/base/error.h"

struct excerpt {
    struct stream *stream;
    struct trace_writer *writer;
    struct tally *tally;
};

bool excerpt_supports(const struct filter_settings *settings, GError **error)
{
    if (settings->heap)
        return fail(error, "a named heap would be saved as if it were malloc's; save without "
                           "--heap, and give it when reading");
    if (settings->from.base == MOMENT_UNSET && !settings->threads)
        return true;
    return fail(error,
                "%s would part frees from their allocations, and the file's figures would be "
                "wrong; save without it, and give it when reading",
                settings->threads ? "--thread" : "--from");
}

/* A mapping that is left out can still replace one that is selected. */
static bool is_hidden_replacement(const struct excerpt *excerpt, const struct step *step)
{
    const struct event *event = step->event;
    struct filter *filter = stream_filter(excerpt->stream);
    return step->flags & STEP_REMOVES_MAPPING && event->kind == EVENT_MAP &&
           !filter_takes_block(filter, event->mapping.size, event->stack);
}

static void write_steps(void *state, const struct step *steps, size_t count)
{
    struct excerpt *excerpt = state;
    struct event events[STREAM_BATCH];
    size_t kept = 0;
    for (const struct step *step = steps; step < steps + count; step++) {
        bool is_live_sample =
            step->cause == CAUSE_LIVE_SAMPLES && !(step->flags & STEP_REMOVES_BLOCK);
        if (step->flags & STEP_SHOWN || is_live_sample ||
            (event_is(step->event, OF_LEDGER | FINDING) && step_is_direct(step))) {
            events[kept++] = *step->event;
        } else if (is_hidden_replacement(excerpt, step)) {
            events[kept] = *step->event;
            events[kept++].kind = EVENT_UNMAP;
        }
    }
    trace_writer_add(excerpt->writer, events, kept);
}

struct excerpt *excerpt_new(struct stream *stream, struct trace_writer *writer)
{
    struct excerpt *excerpt = owned_new(stream_owner(stream), struct excerpt);
    *excerpt = (struct excerpt){stream, writer, tally_new(stream)};
    stream_add_consumer(stream, write_steps, excerpt);
    return excerpt;
}

static void describe_excerpt(const struct excerpt *excerpt, const struct process_stats *entry)
{
    struct process *process = trace_process(stream_trace(excerpt->stream), entry->process->id);
    const struct figures *figures = &entry->figures;
    struct process_totals *totals = &process->totals;
    totals->allocations = figures->allocations.value;
    totals->frees = figures->frees.value;
    totals->bytes_allocated = figures->bytes_allocated.value;
    memcpy(totals->size_classes, figures->size_classes, sizeof totals->size_classes);
    totals->threads = figures->threads;
    totals->peak_rss_bytes = figures->peak_rss_bytes.value;
    if (!stream_coverage(excerpt->stream, process->id).ended) {
        process->end = END_RUNNING;
        process->end_ns = 0;
        process->exit_status = 0;
        process->exec_target = NULL;
    }
}

bool excerpt_finish(struct excerpt *excerpt, GError **error)
{
    const struct filter *filter = stream_filter(excerpt->stream);
    struct stats *stats = stats_new(excerpt->tally, true);
    bool thins = filter->selects_blocks || filter->selects_times;
    bool known = true;
    for (unsigned i = 0; thins && i < stats->processes->len; i++) {
        const struct process_stats *entry =
            &g_array_index(stats->processes, struct process_stats, i);
        known &= !(entry->figures.gaps & ~(unsigned)GAP_UNTRACED);
        describe_excerpt(excerpt, entry);
    }
    trace_note(stream_trace(excerpt->stream),
               "this trace was saved through filters, and its figures cover only what they took");
    stats_free(stats);
    if (filter_doubt(filter))
        return fail(error, "%s. The file's figures could be too low, so save without it",
                    filter_doubt(filter));
    return known || fail(error, "the trace lacks some calls, so totals for a part of it cannot be "
                                "known; save it with no filter but --process");
}
