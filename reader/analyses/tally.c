#include "reader/analyses/tally.h"

static struct process_tally *process_tally(const struct tally *tally, uint32_t id)
{
    return &g_array_index(tally->processes, struct process_tally, id);
}

static struct thread_tally *thread_tally(const struct tally *tally, uint32_t id)
{
    return &g_array_index(tally->threads, struct thread_tally, id);
}

static void forget_peaks(struct memory_gauges *memory, uint64_t time_ns)
{
    gauge_forget_peak(&memory->heap, time_ns);
    gauge_forget_peak(&memory->mapped, time_ns);
    gauge_forget_peak(&memory->rss, time_ns);
}

static void open_window(struct tally *tally, uint64_t time_ns)
{
    forget_peaks(&tally->memory, time_ns);
    for (uint32_t id = 0; id < tally->processes->len; id++)
        forget_peaks(&process_tally(tally, id)->memory, time_ns);
    for (uint32_t id = 0; id < tally->threads->len; id++)
        thread_tally(tally, id)->ended_early = thread_tally(tally, id)->ended;
}

static void set_rss(struct tally *tally, const struct event *event, uint64_t bytes)
{
    struct gauge *rss = &process_tally(tally, event->process)->memory.rss;
    gauge_remove(&tally->memory.rss, rss->level);
    gauge_remove(rss, rss->level);
    gauge_add(&tally->memory.rss, bytes, event->time_ns);
    gauge_add(rss, bytes, event->time_ns);
}

static void count_rare_step(struct tally *tally, const struct step *step)
{
    const struct event *event = step->event;
    struct process_tally *process = process_tally(tally, event->process);
    if (step->flags & STEP_OPENS_WINDOW) {
        open_window(tally, event->time_ns);
    } else if (step->flags & STEP_REMOVES_MAPPING) {
        gauge_remove(&process->memory.mapped, step->released.size);
        gauge_remove(&tally->memory.mapped, step->released.size);
    } else if (step->flags & STEP_ADDS_MAPPING) {
        gauge_add(&process->memory.mapped, event->mapping.size, event->time_ns);
        gauge_add(&tally->memory.mapped, event->mapping.size, event->time_ns);
    } else if (event->kind == EVENT_RSS) {
        set_rss(tally, event, event->rss.bytes);
    } else if (event->kind == EVENT_EXEC || event->kind == EVENT_PROCESS_EXIT) {
        set_rss(tally, event, 0);
    } else if (event_is_of_named_heap(event)) {
        named_heaps_count(&tally->heaps, event);
    } else if (event->kind == EVENT_THREAD_EXIT) {
        thread_tally(tally, event->thread)->ended = true;
    }
    process->events += step->flags & STEP_SHOWN && event->kind != EVENT_LOST;
}

/* `amount` if the step has the flag, else 0, without a branch. */
static inline uint64_t with_flag(const struct step *step, enum step_flag flag, uint64_t amount)
{
    return amount & -(uint64_t)((step->flags & flag) != 0);
}

enum {
    HEAP_FLAGS = STEP_ALLOCATION | STEP_FREE | STEP_ADDS_BLOCK | STEP_REMOVES_BLOCK,
    ODD_FREE_FLAGS = STEP_UNMATCHED | STEP_INHERITED | STEP_LEFT_OVER,
};

static void count_odd_free(struct process_tally *process, const struct step *step)
{
    process->unmatched_frees += with_flag(step, STEP_UNMATCHED, 1);
    process->inherited_frees += with_flag(step, STEP_INHERITED, 1);
    if (step->flags & STEP_LEFT_OVER) {
        process->left_blocks += step_released(step).blocks;
        process->left_bytes += step_released(step).bytes;
    }
}

/* Moves a process's heap, and the tree's with it. Returns how far it can rise without a peak. */
static uint64_t set_heap(struct gauge *heap, struct gauge *tree, uint64_t level, uint64_t time_ns)
{
    gauge_add(tree, level - heap->level, time_ns);
    gauge_add(heap, level - heap->level, time_ns);
    return MIN(heap->peak, level + (tree->peak - tree->level));
}

/* What a step's samples change the heap by, beyond the blocks themselves. */
static struct amount others_stood_for(struct process_tally *process, const struct step *step)
{
    struct amount others = {0};
    if (step->flags & STEP_ADDS_BLOCK && step->flags & STEP_ADDS_ESTIMATE) {
        struct amount acquired = step_acquired(step);
        others = (struct amount){acquired.bytes - step->event->block.size, acquired.blocks - 1};
        process->sample_level = MAX(process->sample_level, event_sample_level(step->event));
    }
    if (step->flags & STEP_REMOVES_BLOCK) {
        struct amount released = step_released(step);
        others.bytes -= released.bytes - step->released.size;
        others.blocks -= released.blocks - 1;
    }
    return others;
}

/* Counts the heap steps of one thread in registers, and returns the step after them. */
static const struct step *count_heap_run(struct tally *tally, const struct step *step,
                                         const struct step *end)
{
    uint32_t thread = step->event->thread;
    struct process_tally *process = process_tally(tally, step->event->process);
    struct gauge *heap = &process->memory.heap;
    uint64_t level = heap->level;
    uint64_t ceiling = set_heap(heap, &tally->memory.heap, level, 0);
    uint64_t events = 0;
    uint64_t allocations = 0;
    uint64_t frees = 0;
    uint64_t bytes = 0;
    uint64_t blocks = 0;
    for (; step < end && step->flags & HEAP_FLAGS && step->event->thread == thread; step++) {
        uint64_t size = step->event->block.size;
        events += with_flag(step, STEP_SHOWN, 1);
        frees += with_flag(step, STEP_FREE, 1);
        if (step->flags & STEP_ALLOCATION) {
            allocations++;
            bytes += size;
            process->size_classes[size_class_of(size)]++;
        }
        blocks += with_flag(step, STEP_ADDS_BLOCK, 1) - with_flag(step, STEP_REMOVES_BLOCK, 1);
        level += with_flag(step, STEP_ADDS_BLOCK, size) -
                 with_flag(step, STEP_REMOVES_BLOCK, step->released.size);
        if (G_UNLIKELY(tally->may_estimate)) {
            struct amount others = others_stood_for(process, step);
            blocks += others.blocks;
            level += others.bytes;
        }
        if (G_UNLIKELY(level > ceiling))
            ceiling = set_heap(heap, &tally->memory.heap, level, step->event->time_ns);
        if (G_UNLIKELY(step->flags & ODD_FREE_FLAGS))
            count_odd_free(process, step);
    }
    set_heap(heap, &tally->memory.heap, level, 0);
    process->events += events;
    process->allocations += allocations;
    process->frees += frees;
    process->bytes_allocated += bytes;
    process->blocks += blocks;
    thread_tally(tally, thread)->allocations += allocations;
    thread_tally(tally, thread)->bytes_allocated += bytes;
    return step;
}

static void count_steps(void *state, const struct step *steps, size_t count)
{
    struct tally *tally = state;
    const struct trace *trace = stream_trace(tally->stream);
    g_array_set_size(tally->processes, trace->processes->len);
    g_array_set_size(tally->threads, trace->threads->len);
    tally->may_estimate = stream_has_estimates(tally->stream);
    for (const struct step *step = steps; step < steps + count;) {
        if (step->flags & HEAP_FLAGS)
            step = count_heap_run(tally, step, steps + count);
        else
            count_rare_step(tally, step++);
    }
}

struct tally *tally_new(struct stream *stream)
{
    struct tally *tally = g_new0(struct tally, 1);
    tally->stream = stream;
    tally->processes = g_array_new(false, true, sizeof(struct process_tally));
    tally->threads = g_array_new(false, true, sizeof(struct thread_tally));
    named_heaps_init(&tally->heaps);
    stream_add_consumer(stream, count_steps, tally);
    return tally;
}

void tally_free(struct tally *tally)
{
    g_array_unref(tally->processes);
    g_array_unref(tally->threads);
    named_heaps_clear(&tally->heaps);
    g_free(tally);
}
