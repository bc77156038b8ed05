#include "reader/analyses/tally.h"

#include "reader/analyses/amount.h"

static struct process_tally *process_tally(const struct tally *tally, uint32_t id)
{
    return &g_array_index(tally->processes, struct process_tally, id);
}

static struct thread_tally *thread_tally(const struct tally *tally, uint32_t id)
{
    return &g_array_index(tally->threads, struct thread_tally, id);
}

static void count_rare_step(struct tally *tally, const struct step *step)
{
    const struct event *event = step->event;
    if (step->flags & STEP_OPENS_WINDOW) {
        for (uint32_t id = 0; id < tally->threads->len; id++) {
            thread_tally(tally, id)->ended_early = thread_tally(tally, id)->ended;
            thread_tally(tally, id)->summed = 0;
        }
    } else if (event_is_of_named_heap(event)) {
        named_heaps_count(&tally->heaps, event);
    } else if (event->kind == EVENT_RUNTIME_HOLDS) {
        runtime_holdings_take(&tally->holdings, event);
    } else if (event_is(event, FINDING)) {
        scans_take(&tally->scans, event);
    } else if (event->kind == EVENT_THREAD_EXIT) {
        thread_tally(tally, event->thread)->ended = true;
    } else if (event_is(event, ALLOCATES) && step->flags & STEP_SHOWN &&
               !stream_filter(tally->stream)->selects_times) {
        /* A ledger has counted it, but not for its thread. */
        thread_tally(tally, event->thread)->allocations++;
        thread_tally(tally, event->thread)->bytes_allocated += event->block.size;
    }
    if (step->flags & STEP_SHOWN && event->kind != EVENT_LOST)
        process_tally(tally, event->process)->events++;
}

enum { HEAP_FLAGS = STEP_ALLOCATION | STEP_FREE | STEP_CHANGES_HEAP };

static void count_odd_step(struct process_tally *process, const struct step *step)
{
    process->unmatched_frees += step->flags & STEP_UNMATCHED ? step_frees(step) : 0;
    process->inherited_frees += step->flags & STEP_INHERITED ? step_frees(step) : 0;
    process->events -= step->cause == CAUSE_LEDGER && step->flags & STEP_SHOWN;
    if (step->flags & STEP_ADDS_ESTIMATE)
        process->sample_level = MAX(process->sample_level, event_sample_level(step->event));
    if (step->flags & STEP_ADDS_ESTIMATE && step_has_size(step))
        process->least_sample =
            lesser_size(process->least_sample, (uint32_t)MIN(step->event->block.size, UINT32_MAX));
    if (step_is_left_over(step))
        amount_add(&process->left_over, step->removed);
}

/* Counts the heap steps of one thread in registers, and returns the step after them. */
static const struct step *count_heap_run(struct tally *tally, const struct step *step,
                                         const struct step *end)
{
    enum { ODD_FLAGS = STEP_UNMATCHED | STEP_INHERITED | STEP_ADDS_ESTIMATE };
    uint32_t thread = step->event->thread;
    struct process_tally *process = process_tally(tally, step->event->process);
    struct amount allocated = {0};
    uint64_t events = 0;
    uint64_t frees = 0;
    uint64_t blocks = 0;
    for (; step < end && step->flags & HEAP_FLAGS && step->event->thread == thread; step++) {
        events += step->flags & STEP_SHOWN;
        blocks += step->added.blocks - step->removed.blocks;
        if (step->flags & STEP_FREE)
            frees += step_frees(step);
        if (step->flags & STEP_ALLOCATION) {
            struct amount calls = step_allocations(step);
            amount_add(&allocated, calls);
            process->size_classes[size_class_of(step->event->block.size)] += calls.blocks;
        }
        if (G_UNLIKELY(step->flags & ODD_FLAGS || step->cause != CAUSE_CALL))
            count_odd_step(process, step);
    }
    process->events += events;
    process->allocations += allocated.blocks;
    process->frees += frees;
    process->bytes_allocated += allocated.bytes;
    process->blocks += blocks;
    thread_tally(tally, thread)->allocations += allocated.blocks;
    thread_tally(tally, thread)->bytes_allocated += allocated.bytes;
    return step;
}

static void add_process(struct process_tally *sum, const struct process_tally *part)
{
    sum->events += part->events;
    sum->allocations += part->allocations;
    sum->frees += part->frees;
    sum->bytes_allocated += part->bytes_allocated;
    sum->unmatched_frees += part->unmatched_frees;
    sum->inherited_frees += part->inherited_frees;
    amount_add(&sum->left_over, part->left_over);
    sum->sample_level = MAX(sum->sample_level, part->sample_level);
    sum->least_sample = lesser_size(sum->least_sample, part->least_sample);
    for (size_t i = 0; i < SIZE_CLASS_COUNT; i++)
        sum->size_classes[i] += part->size_classes[i];
}

bool tally_counts_thread(const struct tally *tally, uint32_t id)
{
    const struct thread *thread = trace_thread(stream_trace(tally->stream), id);
    return thread->tid && !thread_is_domain(thread) && !thread_tally(tally, id)->ended_early &&
           stream_takes_thread(tally->stream, id);
}

/* A sum of threads is not listed, so it takes over only their number. */
static void follow_merge(void *state, const struct merge *merge)
{
    struct tally *tally = state;
    g_array_set_size(tally->processes, merge->process_count);
    for (uint32_t id = 0; id < merge->process_count; id++) {
        if (merge_takes_process(merge, id)) {
            add_process(process_tally(tally, merge->process_heirs[id]), process_tally(tally, id));
            *process_tally(tally, id) = (struct process_tally){0};
        }
    }
    g_array_set_size(tally->threads, merge->thread_count);
    for (uint32_t id = 0; id < merge->thread_count; id++) {
        if (merge_takes_thread(merge, id)) {
            thread_tally(tally, merge->thread_heirs[id])->summed +=
                thread_tally(tally, id)->summed + tally_counts_thread(tally, id);
            *thread_tally(tally, id) = (struct thread_tally){0};
        }
    }
    named_heaps_follow_merge(&tally->heaps, merge);
    scans_follow_merge(&tally->scans, merge);
    runtime_holdings_follow_merge(&tally->holdings, merge);
}

static void count_steps(void *state, const struct step *steps, size_t count)
{
    struct tally *tally = state;
    const struct trace *trace = stream_trace(tally->stream);
    g_array_set_size(tally->processes, trace->processes->len);
    g_array_set_size(tally->threads, trace->threads->len);
    for (const struct step *step = steps; step < steps + count;) {
        if (step->flags & HEAP_FLAGS)
            step = count_heap_run(tally, step, steps + count);
        else
            count_rare_step(tally, step++);
    }
}

struct tally *tally_new(struct stream *stream)
{
    struct owner *owner = stream_owner(stream);
    struct tally *tally = owned_new(owner, struct tally);
    tally->stream = stream;
    tally->processes = owned_array(owner, sizeof(struct process_tally));
    tally->threads = owned_array(owner, sizeof(struct thread_tally));
    named_heaps_init(owner, &tally->heaps);
    scans_init(&tally->scans, stream);
    runtime_holdings_init(&tally->holdings, stream);
    stream_add_consumer_of(stream, OF_HEAP_BY_STACK, count_steps, tally);
    stream_follow_merges(stream, follow_merge, tally);
    return tally;
}
