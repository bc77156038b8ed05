#include "reader/stream/process_merger.h"

#include <malloc.h>

#include "reader/base/containers.h"
#include "reader/base/order.h"
#include "reader/base/units.h"

/* The latest so many to end stay, and of the earlier ones so many that ended abnormally. */
enum { LATEST_KEPT = 100, ABNORMAL_KEPT = 50, PROCESSES_BETWEEN_LOOKS = 100 };

/* For this long after its end, a source may still learn how a process ended, or meet its child. */
#define SETTLING_NS (2 * SECOND_NS)

void process_merger_init(struct process_merger *merger, const struct stream *stream,
                         struct heap_tracker *tracker)
{
    struct owner *owner = stream_owner(stream);
    *merger = (struct process_merger){
        .stream = stream,
        .tracker = tracker,
        .seen_ended_ns = owned_array(owner, sizeof(uint64_t)),
        .due_at = LATEST_KEPT + PROCESSES_BETWEEN_LOOKS,
    };
}

/* Choosing. */

/* A running process is told from earlier ones with its pid by their number, so they must stay. So
 * must the first, which names the run, and OCaml's, whose domains are kept by thread. */
static GHashTable *find_needed(const struct trace *trace)
{
    GHashTable *needed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) running = g_hash_table_new(NULL, NULL);
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        struct process *process = trace_process(trace, id);
        if (process->end == END_RUNNING)
            g_hash_table_insert(running, GINT_TO_POINTER(process->pid), process);
    }
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        struct process *process = trace_process(trace, id);
        const struct process *later = g_hash_table_lookup(running, GINT_TO_POINTER(process->pid));
        if (later && later->start_ns >= process->start_ns)
            g_hash_table_add(needed, process);
    }
    g_hash_table_add(needed, trace_process(trace, 0));
    g_hash_table_add(needed, (void *)trace_last_image(trace, trace_process(trace, 0)));
    for (uint32_t id = 0; id < trace->threads->len; id++)
        if (thread_is_domain(trace_thread(trace, id)))
            g_hash_table_add(needed, trace_process(trace, trace_thread(trace, id)->process));
    return needed;
}

static int later_end_first(const void *left, const void *right)
{
    return larger_first((*(const struct process *const *)left)->end_ns,
                        (*(const struct process *const *)right)->end_ns);
}

static bool has_settled(struct process_merger *merger, uint32_t id, uint64_t now_ns)
{
    uint64_t *seen_ns = &g_array_index(merger->seen_ended_ns, uint64_t, id);
    if (!*seen_ns)
        *seen_ns = now_ns;
    return now_ns >= *seen_ns + SETTLING_NS;
}

/* A death belongs to a run, which its forebears name. */
static void spare_forebears(GHashTable *needed, const struct trace *trace,
                            const struct process *process)
{
    for (int i = 0; i < MOST_FOREBEARS && process->parent != NO_ID; i++) {
        process = trace_process(trace, process->parent);
        g_hash_table_add(needed, (void *)process);
    }
}

static GPtrArray *choose(struct process_merger *merger, uint64_t now_ns)
{
    const struct heap_tracker *tracker = merger->tracker;
    const struct trace *trace = tracker->trace;
    g_autoptr(GHashTable) needed = find_needed(trace);
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        struct process *process = trace_process(trace, id);
        const struct followed_process *followed = process_of(tracker, id);
        if (process->end != END_RUNNING && followed->known && !process_is_sum(process) &&
            (followed->coverage.ended || !followed->taken) && process->end_ns <= now_ns &&
            !g_hash_table_contains(needed, process))
            g_ptr_array_add(ended, process);
    }
    g_ptr_array_sort(ended, later_end_first);

    g_array_set_size(merger->seen_ended_ns, trace->processes->len);
    g_autoptr(GPtrArray) old = g_ptr_array_new();
    for (unsigned i = 0, abnormal = 0; i < ended->len; i++) {
        struct process *process = ended->pdata[i];
        if (has_settled(merger, process->id, now_ns) && i >= LATEST_KEPT &&
            (!process_ended_abnormally(process) || ++abnormal > ABNORMAL_KEPT))
            g_ptr_array_add(old, process);
        else if (process_died(process))
            spare_forebears(needed, trace, process);
    }
    GPtrArray *chosen = g_ptr_array_new();
    FOR_EACH_POINTER (struct process, process, old)
        if (!g_hash_table_contains(needed, process))
            g_ptr_array_add(chosen, process);
    return chosen;
}

/* Summing. */

/* Whatever decides how a process's figures are read must be the same throughout a sum. */
static bool belongs_in(const struct followed_process *sum, const struct followed_process *part)
{
    return g_str_equal(sum->known->command, part->known->command) &&
           !sum->known->untraced == !part->known->untraced &&
           !g_strcmp0(sum->known->libraries_with_heaps, part->known->libraries_with_heaps) &&
           sum->coverage.selected == part->coverage.selected;
}

static const struct thread *add_sum(struct heap_tracker *tracker,
                                    const struct followed_process *first)
{
    const struct thread *thread = trace_add_sum(tracker->trace, first->known);
    heap_tracker_catch_up(tracker);
    struct followed_process *sum = process_of(tracker, thread->process);
    sum->taken = first->taken;
    sum->coverage = (struct coverage){.selected = first->coverage.selected, .ended = true};
    return thread;
}

/* The only thread of the sum for this process. `sums` has those of all sums. */
static const struct thread *sum_for(struct heap_tracker *tracker, GPtrArray *sums, uint32_t id)
{
    FOR_EACH_POINTER (const struct thread, thread, sums)
        if (belongs_in(process_of(tracker, thread->process), process_of(tracker, id)))
            return thread;
    g_ptr_array_add(sums, (void *)add_sum(tracker, process_of(tracker, id)));
    return sums->pdata[sums->len - 1];
}

static void raise_peak(struct gauge *sum, struct gauge part)
{
    if (part.peak > sum->peak)
        *sum = (struct gauge){.peak = part.peak, .peak_time_ns = part.peak_time_ns};
}

static void add_to_sum(const struct process_merger *merger, uint32_t sum_id, uint32_t part)
{
    const struct stream *stream = merger->stream;
    struct followed_process *sum = process_of(merger->tracker, sum_id);
    struct memory_gauges memory = stream_process_memory(stream, part);
    raise_peak(&sum->memory.heap, memory.heap);
    raise_peak(&sum->memory.mapped, memory.mapped);
    raise_peak(&sum->memory.rss, memory.rss);
    if (merger->tracker->ledger)
        ledger_steps_set_heap(merger->tracker->ledger, sum_id, sum->memory.heap);

    struct coverage coverage = stream_coverage(stream, part);
    sum->coverage.lost_events += coverage.lost_events;
    sum->coverage.modes |= coverage.modes;
    sum->coverage.misses_calls |= coverage.misses_calls;
    sum->coverage.misses_history |= coverage.misses_history;
    sum->coverage.calls_since_ns = MAX(sum->coverage.calls_since_ns, coverage.calls_since_ns);
    sum->coverage.mappings_lost_ns = MAX(sum->coverage.mappings_lost_ns, coverage.mappings_lost_ns);
    sum->summed_trust = trust_in_both(sum->summed_trust, stream_process_trust(stream, part));
    sum->summed_heap_trust =
        trust_in_both(sum->summed_heap_trust, stream_process_heap_trust(stream, part));
}

/* Returns a table of each chosen process's sum, as its thread. */
static GHashTable *sum_up(const struct process_merger *merger, const GPtrArray *chosen)
{
    struct heap_tracker *tracker = merger->tracker;
    struct trace *trace = tracker->trace;
    g_autoptr(GPtrArray) sums = g_ptr_array_new();
    for (uint32_t id = 0; id < trace->threads->len; id++)
        if (process_is_sum(trace_process(trace, trace_thread(trace, id)->process)))
            g_ptr_array_add(sums, trace_thread(trace, id));

    GHashTable *heirs = g_hash_table_new(NULL, NULL);
    FOR_EACH_POINTER (struct process, process, chosen) {
        const struct thread *heir = sum_for(tracker, sums, process->id);
        g_hash_table_insert(heirs, process, (void *)heir);
        process_add_to_sum(trace_process(trace, heir->process), process);
        add_to_sum(merger, heir->process, process->id);
    }
    return heirs;
}

static void forget(struct process_merger *merger, const struct merge *merge)
{
    struct heap_tracker *tracker = merger->tracker;
    for (uint32_t id = 0; id < merge->process_count; id++) {
        if (!merge_takes_process(merge, id))
            continue;
        g_assert(!is_running(process_of(tracker, id))); /* so it owns no tables */
        *process_of(tracker, id) = (struct followed_process){0};
        if (tracker->ledger)
            ledger_steps_forget(tracker->ledger, id);
        g_array_index(merger->seen_ended_ns, uint64_t, id) = 0;
    }
}

static void merge_chosen(struct process_merger *merger, const GPtrArray *chosen)
{
    const struct trace *trace = merger->tracker->trace;
    uint64_t margin = stream_heap_trust(merger->stream).peak_margin;
    merger->peak_limit = margin ? stream_memory(merger->stream).heap.peak + margin : 0;
    g_autoptr(GHashTable) heirs = sum_up(merger, chosen);
    g_autofree uint32_t *process_heirs = g_new(uint32_t, trace->processes->len);
    g_autofree uint32_t *thread_heirs = g_new(uint32_t, trace->threads->len);
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        const struct thread *heir = g_hash_table_lookup(heirs, trace_process(trace, id));
        process_heirs[id] = heir ? heir->process : id;
    }
    for (uint32_t id = 0; id < trace->threads->len; id++) {
        const struct thread *heir =
            g_hash_table_lookup(heirs, trace_process(trace, trace_thread(trace, id)->process));
        thread_heirs[id] = heir ? heir->id : id;
    }
    struct merge merge = {process_heirs, thread_heirs, trace->processes->len, trace->threads->len};
    heap_tracker_merge(merger->tracker, &merge);
    forget(merger, &merge);
    /* Or a reader that runs for weeks would keep the pages of its busiest second. */
    malloc_trim(0);
}

static unsigned processes_in_use(const struct trace *trace)
{
    return trace->processes->len - trace->free_processes->len;
}

void process_merger_attend(struct process_merger *merger, uint64_t now_ns)
{
    const struct heap_tracker *tracker = merger->tracker;
    if (processes_in_use(tracker->trace) < merger->due_at)
        return;
    g_autoptr(GPtrArray) chosen = choose(merger, now_ns);
    if (chosen->len)
        merge_chosen(merger, chosen);
    /* A look takes time in proportion to the processes, so its turn must too. */
    unsigned in_use = processes_in_use(tracker->trace);
    merger->due_at = in_use + MAX(PROCESSES_BETWEEN_LOOKS, in_use / 16);
}
