#include "reader/stream/thread_merger.h"

#include "reader/base/containers.h"
#include "reader/base/order.h"

enum { LATEST_KEPT = 500, THREADS_BETWEEN_LOOKS = 250 };

void thread_merger_init(struct thread_merger *merger, struct heap_tracker *tracker)
{
    *merger = (struct thread_merger){tracker, LATEST_KEPT + THREADS_BETWEEN_LOOKS};
}

/* After a loss, a ring lists its samples again, and --thread must still know whose they are. */
static void mark_holders_of_samples(const struct heap_tracker *tracker, bool *needed)
{
    FOR_EACH_POINTER (const struct followed_process, process, tracker->processes) {
        if (!is_running(process) || !has_been_sampled(process))
            continue;
        const struct block *blocks = process->blocks.entries;
        for (size_t i = 0; i < process->blocks.entry_count; i++)
            if (blocks[i].address && blocks[i].selected && blocks[i].sample_level)
                needed[blocks[i].thread] = true;
    }
}

static int later_end_first(const void *left, const void *right)
{
    return larger_first((*(const struct thread *const *)left)->silent_from_ns,
                        (*(const struct thread *const *)right)->silent_from_ns);
}

static GPtrArray *choose(const struct heap_tracker *tracker, uint64_t taken_ns)
{
    const GPtrArray *threads = tracker->trace->threads;
    g_autofree bool *needed = g_new0(bool, threads->len);
    if (tracker->spans)
        spans_mark_threads_of_tasks(tracker->spans, needed);
    if (tracker->filter->settings.threads)
        mark_holders_of_samples(tracker, needed);

    GPtrArray *ended = g_ptr_array_new();
    FOR_EACH_POINTER (struct thread, thread, threads)
        if (thread_is_over(thread, taken_ns) && !needed[thread->id])
            g_ptr_array_add(ended, thread);
    g_ptr_array_sort(ended, later_end_first);
    g_ptr_array_remove_range(ended, 0, MIN(ended->len, LATEST_KEPT));
    return ended;
}

/* By process: the thread that is its sum, or NULL. Those of the chosen threads all have one. */
static const struct thread **find_sums(struct trace *trace, const GPtrArray *chosen)
{
    const struct thread **sums = g_new0(const struct thread *, trace->processes->len);
    FOR_EACH_POINTER (const struct thread, thread, trace->threads)
        if (thread->is_sum)
            sums[thread->process] = thread;
    FOR_EACH_POINTER (const struct thread, thread, chosen)
        if (!sums[thread->process])
            sums[thread->process] = trace_add_sum_of_threads(trace, thread->process);
    return sums;
}

static uint32_t *own_heirs(uint32_t count)
{
    uint32_t *heirs = g_new(uint32_t, count);
    for (uint32_t id = 0; id < count; id++)
        heirs[id] = id;
    return heirs;
}

static void bequeath_memory(struct followed_process *process, const struct merge *merge)
{
    struct block *blocks = process->blocks.entries;
    for (size_t i = 0; i < process->blocks.entry_count; i++)
        if (blocks[i].address)
            block_follow_merge(&blocks[i], merge);
    mappings_follow_merge(&process->mappings, merge);
}

static void merge_chosen(struct heap_tracker *tracker, const GPtrArray *chosen)
{
    struct trace *trace = tracker->trace;
    g_autofree const struct thread **sums = find_sums(trace, chosen);
    heap_tracker_catch_up(tracker);
    g_autofree uint32_t *process_heirs = own_heirs(trace->processes->len);
    g_autofree uint32_t *thread_heirs = own_heirs(trace->threads->len);
    FOR_EACH_POINTER (const struct thread, thread, chosen)
        thread_heirs[thread->id] = sums[thread->process]->id;
    struct merge merge = {process_heirs, thread_heirs, trace->processes->len, trace->threads->len};
    for (uint32_t id = 0; id < merge.process_count; id++)
        if (sums[id] && is_running(process_of(tracker, id)))
            bequeath_memory(process_of(tracker, id), &merge);
    heap_tracker_merge(tracker, &merge);
}

static unsigned threads_in_use(const struct trace *trace)
{
    return trace->threads->len - trace->free_threads->len;
}

/* A merge visits every thread, stack and live block, so its turn must grow with those. */
static unsigned threads_until_next_look(const struct heap_tracker *tracker)
{
    size_t blocks = 0;
    FOR_EACH_POINTER (const struct followed_process, process, tracker->processes)
        blocks += is_running(process) ? process->blocks.entry_count : 0;
    const struct trace *trace = tracker->trace;
    size_t by_work = threads_in_use(trace) / 16 + trace->stacks.count / 16 + blocks / 256;
    return (unsigned)MAX(by_work, THREADS_BETWEEN_LOOKS);
}

void thread_merger_attend(struct thread_merger *merger, uint64_t taken_ns)
{
    struct heap_tracker *tracker = merger->tracker;
    if (threads_in_use(tracker->trace) < merger->due_at)
        return;
    g_autoptr(GPtrArray) chosen = choose(tracker, taken_ns);
    if (chosen->len)
        merge_chosen(tracker, chosen);
    merger->due_at = threads_in_use(tracker->trace) + threads_until_next_look(tracker);
}
