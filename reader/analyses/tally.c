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
    } else if (event->kind == EVENT_THREAD_EXIT) {
        thread_tally(tally, event->thread)->ended = true;
    }
    process->events += step->flags & STEP_SHOWN && event->kind != EVENT_LOST;
}

/* `amount` if the step has the flag, else 0. Allocations and frees alternate too irregularly for
 * branches, so every counter is added to. */
static inline uint64_t with_flag(const struct step *step, enum step_flag flag, uint64_t amount)
{
    return amount & -(uint64_t)((step->flags & flag) != 0);
}

static inline void count_heap_step(struct tally *tally, const struct step *step)
{
    const struct event *event = step->event;
    uint64_t time_ns = event->time_ns;
    uint64_t allocations = with_flag(step, STEP_ALLOCATION, 1);
    uint64_t allocated = with_flag(step, STEP_ALLOCATION, event->block.size);
    uint64_t added = with_flag(step, STEP_ADDS_BLOCK, event->block.size);
    uint64_t removed = with_flag(step, STEP_REMOVES_BLOCK, step->released.size);
    unsigned flags = step->flags;

    struct thread_tally *thread = thread_tally(tally, event->thread);
    thread->allocations += allocations;
    thread->bytes_allocated += allocated;

    struct process_tally *process = process_tally(tally, event->process);
    process->events += with_flag(step, STEP_SHOWN, 1);
    process->frees += with_flag(step, STEP_FREE, 1);
    process->allocations += allocations;
    process->bytes_allocated += allocated;
    process->size_classes[size_class_of(MAX(allocated, 2)) - (allocated < 2)] += allocations;
    process->blocks += with_flag(step, STEP_ADDS_BLOCK, 1) - with_flag(step, STEP_REMOVES_BLOCK, 1);
    gauge_remove(&process->memory.heap, removed);
    gauge_add(&process->memory.heap, added, time_ns);
    gauge_remove(&tally->memory.heap, removed);
    gauge_add(&tally->memory.heap, added, time_ns);
    if (G_UNLIKELY(flags & (STEP_UNMATCHED | STEP_INHERITED | STEP_LEFT_OVER))) {
        process->unmatched_frees += (flags & STEP_UNMATCHED) != 0;
        process->inherited_frees += (flags & STEP_INHERITED) != 0;
        process->left_blocks += (flags & STEP_LEFT_OVER) != 0;
        process->left_bytes += flags & STEP_LEFT_OVER ? step->released.size : 0;
    }
}

static void count_steps(void *state, const struct step *steps, size_t count)
{
    struct tally *tally = state;
    const struct trace *trace = stream_trace(tally->stream);
    g_array_set_size(tally->processes, trace->processes->len);
    g_array_set_size(tally->threads, trace->threads->len);
    for (const struct step *step = steps; step < steps + count; step++) {
        if (G_LIKELY(step->flags &
                     (STEP_ALLOCATION | STEP_FREE | STEP_ADDS_BLOCK | STEP_REMOVES_BLOCK)))
            count_heap_step(tally, step);
        else
            count_rare_step(tally, step);
    }
}

struct tally *tally_new(struct stream *stream)
{
    struct tally *tally = g_new0(struct tally, 1);
    tally->stream = stream;
    tally->processes = g_array_new(false, true, sizeof(struct process_tally));
    tally->threads = g_array_new(false, true, sizeof(struct thread_tally));
    stream_add_consumer(stream, count_steps, tally);
    return tally;
}

void tally_free(struct tally *tally)
{
    g_array_unref(tally->processes);
    g_array_unref(tally->threads);
    g_free(tally);
}
