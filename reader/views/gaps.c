#include "reader/views/gaps.h"

#include "reader/analyses/certainty.h"
#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/base/units.h"

enum { MOST_UNTRACED_NAMED = 3 };

static void add_untraced(GPtrArray *lines, unsigned *count, const char *command, int pid,
                         const char *reason)
{
    if (++*count > MOST_UNTRACED_NAMED)
        return;
    g_autofree char *id = pid ? g_strdup_printf(" (pid %d)", pid) : g_strdup("");
    const char *verdict = command || pid ? "was not traced" : "may be missing";
    g_ptr_array_add(lines, g_strdup_printf("%s%s %s: %s.", command ? command : "A program", id,
                                           verdict, reason));
}

static void describe_untraced(GPtrArray *lines, const struct stats *stats)
{
    const GArray *programs = stats->trace->untraced;
    unsigned count = 0;
    FOR_EACH (const struct process_stats, entry, stats->processes) {
        const struct process *process = entry->process;
        if (process->untraced)
            add_untraced(lines, &count, process->command, process->pid, process->untraced);
    }
    bool may_hide_others = false;
    FOR_EACH (const struct untraced_program, program, programs) {
        if (!filter_may_take_untraced(stats->filter, program))
            continue;
        add_untraced(lines, &count, program->command, program->pid, program->reason);
        may_hide_others |= !program->only_executable;
    }
    if (count > MOST_UNTRACED_NAMED)
        g_ptr_array_add(lines, g_strdup_printf("In all, %u programs were not traced.", count));
    else if (!count)
        g_ptr_array_add(lines, g_strdup("No process was traced."));
    if (may_hide_others && stats->filter->settings.processes)
        g_ptr_array_add(lines, g_strdup("What was not traced may have run a program that "
                                        "--process names."));
}

static void describe_library_heaps(GPtrArray *lines, const struct stats *stats)
{
    g_autoptr(GPtrArray) paths = stats_libraries_with_heaps(stats);
    for (guint i = 0; i < paths->len; i++)
        g_ptr_array_add(
            lines, g_strdup_printf("%s has an allocator of its own, whose blocks are not traced.",
                                   path_last_component(paths->pdata[i])));
}

static void describe_absent(GPtrArray *lines, const uint64_t *absent)
{
    static const char *const causes[ABSENCE_COUNT] = {
        [ABSENT_REMOVED] = ("Rings get removed by the budget, or are not made where the trace "
                            "folder cannot be written."),
        [ABSENT_NOT_KEPT] = "LIBTRACE_KEEP=0 removes the ring at a clean end.",
        [ABSENT_UNREAD] = "Give the folder in place of -p to read all that it has.",
    };
    for (enum absence absence = 0; absence < ABSENCE_COUNT; absence++)
        if (absent[absence])
            g_ptr_array_add(
                lines, g_strdup_printf("%s %sprocess%s left out of totals and peaks. %s",
                                       format_count(absent[absence]).text,
                                       absence == ABSENT_REMOVED ? "or more " : "ended ",
                                       absent[absence] == 1 && absence != ABSENT_REMOVED ? " is"
                                                                                         : "es are",
                                       causes[absence]));
}

static bool has_joined_process(const struct stats *stats)
{
    FOR_EACH (const struct process_stats, entry, stats->processes)
        if (entry->process->joined)
            return true;
    return false;
}

static char *describe_ledger(const struct stats *stats)
{
    g_autofree char *period = period_of_single_calls(stats);
    const char *ledger = "the heap's figures are the ledger's, and cover the whole run";
    if (period)
        return g_strdup_printf("Single events are kept only %s; %s.", period, ledger);
    if (stats->all.gaps & GAP_LOST)
        return g_strdup_printf("Some single events were lost; %s.", ledger);
    return g_strdup("Heap mode keeps each stack's figures, but no single calls.");
}

static char *describe_loss(const struct stats *stats)
{
    bool wants_larger_ring = false;
    FOR_EACH (const struct process_stats, entry, stats->processes)
        wants_larger_ring |= entry->figures.lost_events && !entry->process->loss_is_explained;
    const char *advice = " To keep them all, raise LIBTRACE_SIZE or use 'tracereader record'.";
    uint64_t count = stats->all.lost_events;
    return g_strdup_printf("%s event%s lost.%s", format_count(count).text,
                           count == 1 ? " was" : "s were", wants_larger_ring ? advice : "");
}

GPtrArray *describe_gaps(const struct stats *stats)
{
    static const struct {
        enum gap gap;
        const char *sentence;
    } sentences[] = {
        {GAP_DAMAGED, "Part of the trace is damaged or missing, so counts may be too low."},
        {GAP_PAUSED, "Tracing was paused, and calls made meanwhile are not counted."},
        {GAP_COUNTERS, "Counters mode keeps totals and sizes, but not blocks or stacks."},
        {GAP_SAMPLED,
         "Sampled mode keeps exact totals and sizes; the heap and its call sites are estimates."},
        {GAP_LEDGER_FULL, "The ledger lacks some blocks: it ran out of memory, or they came before "
                          "tracing could start."},
        {GAP_SIZE_RANGES, "Figures may be too low: the ledger keeps some sizes only by range, and "
                          "a bound on sizes lies within one."},
        {GAP_MISSED_SAMPLES,
         "The table of samples was full, so estimates would be too low. Raise LIBTRACE_SAMPLE."},
    };
    const struct figures *all = &stats->all;
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    if (has_joined_process(stats))
        g_ptr_array_add(lines,
                        g_strdup(all->heap.has_ledger
                                     ? "Recording began while the program ran: figures cover "
                                       "the calls since, and all blocks in its ledger."
                                     : "Recording began while the program ran: figures cover "
                                       "the blocks allocated since."));
    if (all->gaps & GAP_UNTRACED)
        describe_untraced(lines, stats);
    if (all->heap.lacks_library_heaps)
        describe_library_heaps(lines, stats);
    if (all->gaps & (GAP_ABSENT | GAP_NOT_KEPT))
        describe_absent(lines, stats->trace->absent);
    if (all->gaps & ~all->heap.gaps & (GAP_LOST | GAP_HEAP_MODE))
        g_ptr_array_add(lines, describe_ledger(stats));
    if (all->heap.gaps & GAP_HEAP_MODE)
        g_ptr_array_add(lines, g_strdup("Heap mode keeps no single calls, and its ledger knows no "
                                        "threads, addresses or ages."));
    if (all->heap.gaps & GAP_LOST && all->live_bytes.estimated)
        g_ptr_array_add(lines,
                        g_strdup("Older events were overwritten, but every live sample is known."));
    else if (all->heap.gaps & GAP_LOST)
        g_ptr_array_add(lines, describe_loss(stats));
    if (all->uncounted_loss)
        g_ptr_array_add(lines,
                        g_strdup("An unknown number of OCaml's events were overwritten, or "
                                 "missed in a pause. OCAMLRUNPARAM=e=20 enlarges its rings."));
    if (all->filter_in_doubt)
        g_ptr_array_add(
            lines, g_strdup_printf("Figures may be too low: %s.", filter_doubt(stats->filter)));
    for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++)
        if (all->gaps & sentences[i].gap)
            g_ptr_array_add(lines, g_strdup(sentences[i].sentence));
    return lines;
}

GPtrArray *describe_gaps_of(const struct tally *tally)
{
    struct stats *stats = stats_new(tally, true);
    GPtrArray *lines = describe_gaps(stats);
    stats_free(stats);
    return lines;
}
