#include "reader/stream/annotator.h"

static struct followed_thread *thread_of(const struct annotator *annotator, uint32_t id)
{
    return &g_array_index(annotator->threads, struct followed_thread, id);
}

static void free_process(void *data)
{
    struct followed_process *process = data;
    live_blocks_clear(&process->blocks);
    mappings_clear(&process->mappings);
    g_free(process);
}

void annotator_init(struct annotator *annotator, struct trace *trace, struct filter *filter,
                    bool in_window)
{
    annotator->trace = trace;
    annotator->filter = filter;
    annotator->in_window = in_window;
    annotator->processes = g_ptr_array_new_with_free_func(free_process);
    annotator->threads = g_array_new(false, true, sizeof(struct followed_thread));
    annotator->consumers = g_array_new(false, false, sizeof(struct consumer));
    annotator->has_estimates = false;
    annotator->running_processes = 0;
    annotator->step_count = 0;
}

void annotator_clear(struct annotator *annotator)
{
    g_ptr_array_unref(annotator->processes);
    g_array_unref(annotator->threads);
    g_array_unref(annotator->consumers);
}

void annotator_catch_up(struct annotator *annotator)
{
    while (annotator->processes->len < annotator->trace->processes->len) {
        const struct process *known = trace_process(annotator->trace, annotator->processes->len);
        struct followed_process *process = g_new0(struct followed_process, 1);
        process->taken = filter_takes_process(annotator->filter, known);
        g_ptr_array_add(annotator->processes, process);
    }
    g_array_set_size(annotator->threads, annotator->trace->threads->len);
}

void annotator_deliver(struct annotator *annotator)
{
    if (annotator->has_estimates)
        annotator_give_sample_intervals(annotator);
    for (unsigned i = 0; annotator->step_count && i < annotator->consumers->len; i++) {
        const struct consumer *consumer = &g_array_index(annotator->consumers, struct consumer, i);
        consumer->consume(consumer->state, annotator->steps, annotator->step_count);
    }
    annotator->step_count = 0;
}

/* Blocks. */

static unsigned kind_of_unknown_free(const struct followed_process *process)
{
    if (process->coverage.misses_history)
        return 0;
    return process->forked ? STEP_INHERITED : STEP_UNMATCHED;
}

/* Returns the flags of the free, were it shown. */
ALWAYS_INLINE unsigned release_block(struct annotator *annotator, struct followed_process *process,
                                     uint64_t address, struct block *released)
{
    if (G_UNLIKELY(!live_blocks_take(&process->blocks, address, released)))
        return annotator->filter->selects_blocks ? 0 : STEP_FREE | kind_of_unknown_free(process);
    if (G_LIKELY(released->selected))
        return STEP_FREE | STEP_MATCHED | STEP_REMOVES_BLOCK;
    return is_wanted(annotator, released->size, released->stack) ? STEP_FREE | STEP_MATCHED : 0;
}

/* Returns the flags of the allocation, were it shown. */
ALWAYS_INLINE unsigned acquire_block(struct annotator *annotator, struct followed_process *process,
                                     const struct event *event, bool thread_taken)
{
    if (G_UNLIKELY(!event->block.address))
        return 0;
    bool wanted = is_wanted(annotator, event->block.size, event->stack);
    /* A call that began before a change of mode can end after it, and its free would not be seen.
     */
    bool is_estimate = !mode_has_every_call(process->mode);
    if (G_UNLIKELY(is_estimate && !(event_sample_level(event) && has_been_sampled(process))))
        return wanted ? STEP_ALLOCATION : 0;
    struct block *slot = live_blocks_claim(&process->blocks, event->block.address);
    /* The address is in use again, so its block was freed unseen. */
    if (G_UNLIKELY(slot->address))
        add_removal(annotator, event, STEP_REMOVES_BLOCK, slot);
    fill_block(slot, event, wanted && thread_taken, is_estimate);
    unsigned flags = STEP_ALLOCATION | (is_estimate ? STEP_ADDS_ESTIMATE : 0);
    return wanted ? flags | (thread_taken ? STEP_ADDS_BLOCK : 0) : 0;
}

static inline unsigned shown_or_hidden(const struct annotator *annotator, unsigned flags,
                                       bool thread_taken)
{
    if (G_LIKELY(annotator->in_window && thread_taken && flags))
        return flags | STEP_SHOWN;
    return flags & STEP_ADDS_BLOCK
               ? flags & (STEP_ADDS_BLOCK | STEP_ADDS_ESTIMATE | STEP_REMOVES_BLOCK)
               : flags & STEP_REMOVES_BLOCK;
}

static inline void take_alloc(struct annotator *annotator, struct followed_process *process,
                              const struct event *event, bool thread_taken)
{
    unsigned flags = acquire_block(annotator, process, event, thread_taken);
    add_step(annotator, event, shown_or_hidden(annotator, flags, thread_taken));
}

static inline void take_free(struct annotator *annotator, struct followed_process *process,
                             const struct event *event, bool thread_taken)
{
    struct step *step = add_step(annotator, event, 0);
    unsigned flags = release_block(annotator, process, event->block.address, &step->released);
    step->flags = shown_or_hidden(annotator, flags, thread_taken);
    annotator->step_count -= !step->flags;
}

/* A realloc of which the filter takes one block is shown as that half alone. */
static void show_half(struct annotator *annotator, struct step *step)
{
    struct event *half = &annotator->rewritten[step - annotator->steps];
    *half = *step->event;
    half->kind = step->flags & STEP_FREE ? EVENT_FREE : EVENT_ALLOC;
    if (half->kind == EVENT_FREE) {
        half->block.address = half->block.old_address;
        half->block.size = 0;
        half->stack = NO_STACK;
    }
    half->block.old_address = 0;
    step->event = half;
}

static void take_realloc(struct annotator *annotator, struct followed_process *process,
                         const struct event *event, bool thread_taken)
{
    struct block released = {0};
    unsigned flags = 0;
    if (event->block.old_address)
        flags = release_block(annotator, process, event->block.old_address, &released);
    flags |= acquire_block(annotator, process, event, thread_taken);
    flags = shown_or_hidden(annotator, flags, thread_taken);
    struct step *step = add_step(annotator, event, flags);
    step->released = released;
    if (!(flags & STEP_FREE) != !(flags & STEP_ALLOCATION))
        show_half(annotator, step);
}

/* Mappings. */

/* Only selected mappings are kept. Returns whether any lay in the range. */
static bool unmap_range(struct annotator *annotator, struct followed_process *process,
                        const struct event *event, uint64_t start, uint64_t end, unsigned flags)
{
    bool any = false;
    for (struct mapping_piece piece; mappings_take(&process->mappings, start, end, &piece);) {
        struct step *step = add_step(annotator, event, STEP_REMOVES_MAPPING | flags);
        step->released = piece.range;
        step->remainders = piece.remainders;
        any = true;
    }
    return any;
}

static void take_mapping(struct annotator *annotator, struct followed_process *process,
                         const struct event *event, bool thread_taken)
{
    uint64_t start = event->mapping.address;
    uint64_t size = MIN(event->mapping.size, UINT64_MAX - start);
    bool removed_selected = unmap_range(annotator, process, event, start, start + size, 0);
    bool wanted = event->kind == EVENT_MAP ? is_wanted(annotator, size, event->stack)
                                           : removed_selected || !annotator->filter->selects_blocks;
    unsigned flags = wanted && thread_taken && annotator->in_window ? STEP_SHOWN : 0;
    if (event->kind == EVENT_MAP && event->flags & EVENT_ANONYMOUS && size &&
        mode_has_every_call(process->mode) && size == event->mapping.size && wanted &&
        thread_taken) {
        struct block mapping = {
            .address = start,
            .size = size,
            .time_ns = event->time_ns,
            .stack = event->stack,
            .thread = event->thread,
            .selected = true,
        };
        mappings_add(&process->mappings, &mapping);
        flags |= STEP_ADDS_MAPPING;
    }
    if (flags)
        add_step(annotator, event, flags);
}

/* Processes. */

static void miss_calls(const struct annotator *annotator, struct followed_process *process)
{
    process->coverage.misses_history = true;
    process->coverage.misses_calls |= annotator->in_window;
}

static void set_mode(struct annotator *annotator, struct followed_process *process, uint64_t mode)
{
    /* A named heap's calls are never sampled or only counted. */
    if (annotator->filter->settings.heap && (mode == MODE_SAMPLED || mode == MODE_COUNTERS))
        mode = MODE_EVENTS;
    process->mode = mode < MODE_COUNT ? (enum trace_mode)mode : MODE_PAUSED;
    process->coverage.modes |= 1U << process->mode;
    annotator->has_estimates |= has_been_sampled(process);
    if (!mode_has_every_call(process->mode))
        miss_calls(annotator, process);
}

static void count_loss(const struct annotator *annotator, struct followed_process *process,
                       const struct event *event)
{
    if (!event->lost.count) {
        process->coverage.uncounted_loss = true;
        return;
    }
    process->coverage.lost_events += event->lost.count;
    process->coverage.samples_are_whole = false;
    miss_calls(annotator, process);
}

/* False if the process is not to be followed, or has ended. */
static bool begin_process(struct annotator *annotator, uint32_t id)
{
    struct followed_process *process = process_of(annotator, id);
    if (!process->taken || process->coverage.ended)
        return false;
    const struct process *known = trace_process(annotator->trace, id);
    process->forked = known->origin == ORIGIN_FORK || known->joined;
    process->coverage.selected = annotator->in_window;
    process->coverage.samples_are_whole = true;
    set_mode(annotator, process, known->start_mode);
    live_blocks_init(&process->blocks);
    mappings_init(&process->mappings);
    annotator->running_processes++;
    return true;
}

static void release_everything(struct annotator *annotator, struct followed_process *process,
                               const struct event *last)
{
    unsigned left_over = annotator->in_window ? STEP_LEFT_OVER : 0;
    const struct block *blocks = process->blocks.entries;
    for (size_t i = 0; i < process->blocks.entry_count; i++)
        if (blocks[i].address)
            add_removal(annotator, last, STEP_REMOVES_BLOCK | left_over, &blocks[i]);
    unmap_range(annotator, process, last, 0, UINT64_MAX, left_over);
    live_blocks_clear(&process->blocks);
    mappings_clear(&process->mappings);
    annotator->running_processes--;
}

/* What may be freed unseen is forgotten, so that it never shows as a leak. */
static void change_mode(struct annotator *annotator, struct followed_process *process,
                        const struct event *event)
{
    bool had_every_call = mode_has_every_call(process->mode);
    set_mode(annotator, process, event->mode.mode);
    if (had_every_call && !mode_has_every_call(process->mode)) {
        annotator_keep_only_samples(annotator, process, event);
        unmap_range(annotator, process, event, 0, UINT64_MAX, 0);
    }
}

/* Every event that is not about a block or a mapping has a step, shown or not. */
static void take_other(struct annotator *annotator, struct followed_process *process,
                       const struct event *event, bool thread_taken)
{
    if (event->kind == EVENT_MODE) {
        change_mode(annotator, process, event);
    } else if (event->kind == EVENT_LOST) {
        count_loss(annotator, process, event);
    } else if (event->kind == EVENT_EXEC || event->kind == EVENT_PROCESS_EXIT) {
        release_everything(annotator, process, event);
        process->coverage.ended = true;
    }
    add_step(annotator, event, annotator->in_window && thread_taken ? STEP_SHOWN : 0);
}

static inline bool takes_thread(struct annotator *annotator, const struct event *event)
{
    struct followed_thread *thread = thread_of(annotator, event->thread);
    if (G_UNLIKELY(!thread->seen || event->kind == EVENT_THREAD_NAME)) {
        thread->seen = true;
        thread->taken =
            filter_takes_thread(annotator->filter, trace_thread(annotator->trace, event->thread));
    }
    return thread->taken;
}

void annotator_take_one(struct annotator *annotator, const struct event *event)
{
    struct followed_process *process = process_of(annotator, event->process);
    if (G_UNLIKELY(!is_running(process)) && !begin_process(annotator, event->process))
        return;
    bool thread_taken = takes_thread(annotator, event);
    if (event->kind == EVENT_ALLOC)
        take_alloc(annotator, process, event, thread_taken);
    else if (event->kind == EVENT_FREE)
        take_free(annotator, process, event, thread_taken);
    else if (event->kind == EVENT_REALLOC)
        take_realloc(annotator, process, event, thread_taken);
    else if (event->kind == EVENT_MAP || event->kind == EVENT_UNMAP)
        take_mapping(annotator, process, event, thread_taken);
    else if (event->kind == EVENT_RECALL)
        annotator_take_recall(annotator, process, event, thread_taken);
    else
        take_other(annotator, process, event, thread_taken);
}

void annotator_open_window(struct annotator *annotator, uint64_t time_ns)
{
    annotator->in_window = true;
    for (uint32_t id = 0; id < annotator->processes->len; id++) {
        struct followed_process *process = process_of(annotator, id);
        if (is_running(process)) {
            process->coverage.selected = true;
            set_mode(annotator, process, process->mode);
        }
    }
    struct event opening = {.time_ns = time_ns, .kind = EVENT_KIND_COUNT};
    add_step(annotator, &opening, STEP_OPENS_WINDOW);
    annotator_deliver(annotator);
}

void annotator_finish(struct annotator *annotator, uint64_t time_ns)
{
    for (uint32_t id = 0; id < annotator->processes->len; id++) {
        struct followed_process *process = process_of(annotator, id);
        struct event end = {.time_ns = time_ns, .process = id, .kind = EVENT_PROCESS_EXIT};
        if (is_running(process))
            release_everything(annotator, process, &end);
        annotator_deliver(annotator);
    }
}

void annotator_search_for_loss(struct annotator *annotator, const struct event *events,
                               size_t count)
{
    for (const struct event *event = events; event < events + count; event++) {
        struct followed_thread *thread = thread_of(annotator, event->thread);
        if (event->kind == EVENT_LOST && !thread->seen_past_window)
            count_loss(annotator, process_of(annotator, event->process), event);
        /* Only the ring keeps a thread's calls in order; other events may come from elsewhere. */
        thread->seen_past_window |= event->kind <= EVENT_REALLOC;
    }
}
