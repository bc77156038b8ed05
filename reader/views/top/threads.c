/* The tables of threads and of processes. */
#include "reader/base/containers.h"
#include "reader/base/text.h"
#include "reader/views/processes.h"
#include "reader/views/top/views.h"

enum { NARROWEST_LABEL = 24, LONGEST_LABEL = 1000, BEFORE_COMMAND = 10 };

static const struct table_column thread_columns[] = {
    {"bytes", UNIT_BYTES, false, false},
    {"allocs/s", UNIT_COUNT, true, false},
    {"allocs", UNIT_COUNT, false, false},
    {"bytes/s", UNIT_BYTES, true, false},
    {0},
};

static const struct table_column process_columns[] = {
    {"live", UNIT_BYTES, false, false},
    {"peak", UNIT_BYTES, false, false},
    {"RSS", UNIT_BYTES, true, false},
    {"allocs", UNIT_COUNT, false, false},
    {"peak RSS", UNIT_BYTES, false, false},
    {"mapped", UNIT_BYTES, true, false},
    {0},
};

struct entry {
    struct table_cell cells[MOST_TABLE_COLUMNS];
    uint32_t id;
};

/* Threads are known by their events, and samples are too few of those. */
static struct table_cell thread_cell(const struct stats *stats, uint64_t value)
{
    enum certainty certainty = stats->all.gaps ? ANSWER_AT_LEAST : ANSWER_EXACT;
    if (stats->all.gaps & GAPS_SKIPPING_CALLS)
        certainty = ANSWER_UNKNOWN;
    return (struct table_cell){certainty, (int64_t)MIN(value, INT64_MAX)};
}

static GArray *list_threads(const struct watch *watch)
{
    const struct stats *now = watch->now->stats;
    const struct stats *before = watch->before ? watch->before->stats : now;
    g_autofree struct thread_stats *by_id = g_new0(struct thread_stats, now->trace->threads->len);
    FOR_EACH (const struct thread_stats, earlier, before->threads)
        by_id[earlier->thread->id] = *earlier;

    uint64_t elapsed_ns = watch_elapsed_ns(watch);
    GArray *entries = g_array_new(false, false, sizeof(struct entry));
    FOR_EACH (const struct thread_stats, latest, now->threads) {
        struct thread_stats earlier = by_id[latest->thread->id];
        struct table_cell bytes = thread_cell(now, latest->bytes_allocated);
        struct table_cell calls = thread_cell(now, latest->allocations);
        struct entry entry = {
            {bytes, table_rate(calls, thread_cell(now, earlier.allocations), elapsed_ns), calls,
             table_rate(bytes, thread_cell(now, earlier.bytes_allocated), elapsed_ns)},
            latest->thread->id,
        };
        g_array_append_val(entries, entry);
    }
    return entries;
}

static void fill_threads(struct page *page, struct watch *watch, struct view_choices *choices)
{
    const struct analysis *analysis = watch->analysis;
    struct table table =
        table_begin(page, thread_columns, choices->order, !watch->finished, "thread");
    g_autoptr(GArray) entries = list_threads(watch);
    table_sort(&table, entries);
    FOR_EACH (const struct entry, entry, entries) {
        const struct thread *thread = trace_thread(analysis->trace, entry->id);
        bool ended =
            g_array_index(analysis->tally->threads, struct thread_tally, entry->id).ended ||
            stream_coverage(analysis->stream, thread->process).ended;
        g_autofree char *label =
            thread_label(analysis->trace, analysis->symbols, thread, LONGEST_LABEL);
        const char *remark = ended && !watch->finished ? "  ended" : "";
        g_autofree char *cut =
            text_cut_end(label, MAX(table.name_width, NARROWEST_LABEL) - 2 - strlen(remark));
        table_print_cells(&table, entry->cells);
        output_printf(page->out, "  %s", cut);
        output_styled(page->out, STYLE_FAINT, remark);
        page_end_row(page, (struct row){.id = entry->id + 1}, label);
    }
}

static void add_process(const struct table *table, const struct watch *watch,
                        const struct entry *entry)
{
    struct output *out = table->page->out;
    const struct trace *trace = watch->analysis->trace;
    const struct process *process = trace_process(trace, entry->id);
    g_autofree char *label =
        process_label(trace, process, MAX(table->name_width, NARROWEST_LABEL) - BEFORE_COMMAND);
    g_autofree char *words = g_strdup_printf("%d %s", process->pid, label);
    table_print_cells(table, entry->cells);
    output_printf(out, "  %s  ", words);
    output_style(out, STYLE_FAINT);
    if (process->end != END_RUNNING)
        print_process_end(out, process);
    page_end_row(table->page, (struct row){.id = entry->id + 1}, words);
}

static void fill_processes(struct page *page, struct watch *watch, struct view_choices *choices)
{
    const GArray *processes = watch->now->stats->processes;
    struct table table =
        table_begin(page, process_columns, choices->order, !watch->finished, "process");
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct entry));
    FOR_EACH (const struct process_stats, each, processes) {
        const struct figures *figures = &each->figures;
        struct entry entry = {
            {table_figure(watch->finished ? figures->live_bytes : figures->heap_bytes),
             table_figure(figures->peak_bytes), table_figure(figures->rss_bytes),
             table_figure(figures->allocations), table_figure(figures->peak_rss_bytes),
             table_figure(figures->mapped_bytes)},
            each->process->id,
        };
        g_array_append_val(entries, entry);
    }
    table_sort(&table, entries);
    FOR_EACH (const struct entry, each, entries)
        add_process(&table, watch, each);
}

const struct view threads_view = {"Threads", thread_columns, false, fill_threads};
const struct view processes_view = {"Processes", process_columns, false, fill_processes};
