#include "reader/stream/heap_tracker.h"

static struct followed_thread *thread_of(const struct heap_tracker *heap_tracker, uint32_t id)
{
    return &g_array_index(heap_tracker->threads, struct followed_thread, id);
}

static void free_process(void *data)
{
    struct followed_process *process = data;
    live_blocks_clear(&process->blocks);
    mappings_clear(&process->mappings);
    g_free(process);
}

void heap_tracker_init(struct heap_tracker *heap_tracker, struct trace *trace,
                       struct filter *filter, bool in_window)
{
    heap_tracker->trace = trace;
    heap_tracker->filter = filter;
    heap_tracker->in_window = in_window;
    heap_tracker->processes = g_ptr_array_new_with_free_func(free_process);
    heap_tracker->threads = g_array_new(false, true, sizeof(struct followed_thread));
    heap_tracker->consumers = g_array_new(false, false, sizeof(struct consumer));
    heap_tracker->followers = g_array_new(false, false, sizeof(struct follower));
}

void heap_tracker_clear(struct heap_tracker *heap_tracker)
{
    rss_splits_clear(&heap_tracker->rss_splits);
    g_ptr_array_unref(heap_tracker->processes);
    g_array_unref(heap_tracker->threads);
    g_array_unref(heap_tracker->consumers);
    g_array_unref(heap_tracker->followers);
    g_clear_pointer(&heap_tracker->spans, spans_free);
    g_clear_pointer(&heap_tracker->ledger, ledger_steps_free);
}

void heap_tracker_catch_up(struct heap_tracker *heap_tracker)
{
    const struct trace *trace = heap_tracker->trace;
    bool has_reuses = heap_tracker->reuses_seen != trace->reused_processes;
    heap_tracker->reuses_seen = trace->reused_processes;
    for (uint32_t id = has_reuses ? 0 : heap_tracker->processes->len; id < trace->processes->len;
         id++) {
        if (id == heap_tracker->processes->len)
            g_ptr_array_add(heap_tracker->processes, g_new0(struct followed_process, 1));
        struct followed_process *process = process_of(heap_tracker, id);
        if (!process->known && !trace_process(trace, id)->released) {
            process->known = trace_process(trace, id);
            process->taken = filter_takes_process(heap_tracker->filter, process->known);
        }
    }
    g_array_set_size(heap_tracker->threads, heap_tracker->trace->threads->len);
}

void heap_tracker_deliver(struct heap_tracker *heap_tracker)
{
    if (heap_tracker->spans)
        spans_take(heap_tracker->spans, heap_tracker->steps, heap_tracker->step_count);
    deliver_steps(heap_tracker->consumers, heap_tracker->ledger ? OF_SINGLE_CALLS : OF_ANY_KIND,
                  heap_tracker->steps, heap_tracker->step_count);
    if (heap_tracker->ledger)
        ledger_steps_take(heap_tracker->ledger, heap_tracker->steps, heap_tracker->step_count);
    heap_tracker->step_count = 0;
}

/* Blocks. */

void heap_tracker_move_heap(struct heap_tracker *heap_tracker, struct followed_process *process,
                            struct step *step, const struct block *added)
{
    if (step->flags & STEP_REMOVES_BLOCK)
        step->removed = block_amount(&step->released, process->known);
    if (step->flags & STEP_ADDS_BLOCK)
        step->added = block_amount(added, process->known);
    move_level(&process->memory.heap, &heap_tracker->memory.heap,
               step->added.bytes - step->removed.bytes, step);
}

void heap_tracker_drop_block(struct heap_tracker *heap_tracker, const struct event *event,
                             enum step_cause cause, const struct block *block)
{
    if (!block->selected)
        return;
    struct step *step = add_step(heap_tracker, event, cause, STEP_REMOVES_BLOCK);
    step->released = *block;
    heap_tracker_move_heap(heap_tracker, process_of(heap_tracker, event->process), step, NULL);
}

/* A filter on blocks cannot judge it, but for --address, to whose story it belongs. */
static unsigned flags_of_unknown_free(const struct filter *filter, struct followed_process *process,
                                      uint64_t address)
{
    process->unknown_frees++;
    if (filter->selects_blocks &&
        (address != filter->settings.address || filter->settings.older_than_ns))
        return 0;
    if (process->coverage.misses_history)
        return STEP_FREE;
    return STEP_FREE | (process->forked ? STEP_INHERITED : STEP_UNMATCHED);
}

/* Returns the flags of the free, were it shown. */
ALWAYS_INLINE unsigned release_block(struct heap_tracker *heap_tracker,
                                     struct followed_process *process, uint64_t address,
                                     struct block *released)
{
    if (G_UNLIKELY(!live_blocks_take(&process->blocks, address, released)))
        return flags_of_unknown_free(heap_tracker->filter, process, address);
    if (G_LIKELY(released->selected))
        return STEP_FREE | STEP_MATCHED | STEP_REMOVES_BLOCK;
    bool wanted = is_wanted(heap_tracker, address, released->size, released->stack);
    return wanted ? STEP_FREE | STEP_MATCHED : 0;
}

/* Returns the flags of the allocation, were it shown. With STEP_ADDS_BLOCK, it sets `*added`. */
ALWAYS_INLINE unsigned acquire_block(struct heap_tracker *heap_tracker,
                                     struct followed_process *process, const struct event *event,
                                     bool thread_taken, const struct block **added)
{
    if (G_UNLIKELY(!event->block.address))
        return 0;
    bool wanted = is_wanted(heap_tracker, event->block.address, event->block.size, event->stack);
    /* A call that began before a change of mode can end after it, and its free would not be seen.
     */
    bool is_estimate = !mode_has_every_call(process->mode);
    if (G_UNLIKELY(is_estimate && !(event_sample_level(event) && has_been_sampled(process))))
        return wanted ? STEP_ALLOCATION : 0;
    struct block *slot = live_blocks_claim(&process->blocks, event->block.address);
    if (G_UNLIKELY(slot->address))
        heap_tracker_drop_block(heap_tracker, event, CAUSE_ADDRESS_REUSED, slot);
    fill_block(slot, event, wanted && thread_taken, is_estimate);
    *added = slot;
    unsigned flags = STEP_ALLOCATION | (is_estimate ? STEP_ADDS_ESTIMATE : 0);
    return wanted ? flags | (thread_taken ? STEP_ADDS_BLOCK : 0) : 0;
}

/* A call that is hidden counts as no call, but still changes the heap. */
static inline unsigned shown_or_hidden(const struct heap_tracker *heap_tracker, unsigned flags,
                                       bool thread_taken)
{
    if (G_LIKELY(heap_tracker->in_window && thread_taken && flags))
        return flags | STEP_SHOWN;
    return flags & STEP_ADDS_BLOCK
               ? flags & (STEP_ADDS_BLOCK | STEP_ADDS_ESTIMATE | STEP_REMOVES_BLOCK)
               : flags & STEP_REMOVES_BLOCK;
}

static inline void take_free(struct heap_tracker *heap_tracker, struct followed_process *process,
                             const struct event *event, bool thread_taken)
{
    struct step *step = add_step(heap_tracker, event, CAUSE_CALL, 0);
    unsigned flags = release_block(heap_tracker, process, event->block.address, &step->released);
    step->flags = (uint16_t)shown_or_hidden(heap_tracker, flags, thread_taken);
    if (step->flags)
        heap_tracker_move_heap(heap_tracker, process, step, NULL);
    else /* it would tell the consumers nothing, so it is taken back */
        heap_tracker->step_count--;
}

static void take_allocation(struct heap_tracker *heap_tracker, struct followed_process *process,
                            const struct event *event, bool thread_taken)
{
    bool resizes = event->kind == EVENT_REALLOC;
    struct block released = {0};
    const struct block *added = NULL;
    unsigned flags = 0;
    if (resizes && event->block.old_address)
        flags = release_block(heap_tracker, process, event->block.old_address, &released);
    flags |= acquire_block(heap_tracker, process, event, thread_taken, &added);
    flags = shown_or_hidden(heap_tracker, flags, thread_taken);
    struct step *step = add_step(heap_tracker, event, CAUSE_CALL, flags);
    step->released = released;
    heap_tracker_move_heap(heap_tracker, process, step, added);
    /* A realloc of which the filter takes one block is shown as that half alone. */
    if (resizes && !(flags & STEP_FREE) != !(flags & STEP_ALLOCATION))
        event_keep_half(rewrite_event(heap_tracker, step),
                        flags & STEP_FREE ? EVENT_FREE : EVENT_ALLOC);
}

/* Mappings. */

/* Only selected mappings are kept. Returns whether any lay in the range. */
static bool unmap_range(struct heap_tracker *heap_tracker, struct followed_process *process,
                        const struct event *event, uint64_t start, uint64_t end,
                        enum step_cause cause)
{
    bool any = false;
    for (struct mapping_piece piece; mappings_take(&process->mappings, start, end, &piece);) {
        struct step *step = add_step(heap_tracker, event, cause, STEP_REMOVES_MAPPING);
        step->released = piece.range;
        step->removed = (struct amount){piece.range.size, UINT64_C(1) - piece.remainders};
        move_level(&process->memory.mapped, &heap_tracker->memory.mapped, -piece.range.size, step);
        any = true;
    }
    return any;
}

static void take_mapping(struct heap_tracker *heap_tracker, struct followed_process *process,
                         const struct event *event, bool thread_taken)
{
    uint64_t start = event->mapping.address;
    uint64_t size = MIN(event->mapping.size, UINT64_MAX - start);
    bool removed_selected =
        unmap_range(heap_tracker, process, event, start, start + size, CAUSE_CALL);
    bool wanted = event->kind == EVENT_MAP
                      ? is_wanted(heap_tracker, start, size, event->stack)
                      : removed_selected || !heap_tracker->filter->selects_blocks;
    unsigned flags = wanted && thread_taken && heap_tracker->in_window ? STEP_SHOWN : 0;
    if (event->kind == EVENT_MAP && event->flags & EVENT_ANONYMOUS && size &&
        mode_sees_every_call(process->mode) && size == event->mapping.size && wanted &&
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
        struct step *step = add_step(heap_tracker, event, CAUSE_CALL, flags | STEP_ADDS_MAPPING);
        step->added = (struct amount){size, 1};
        move_level(&process->memory.mapped, &heap_tracker->memory.mapped, size, step);
    } else if (flags) {
        add_step(heap_tracker, event, CAUSE_CALL, flags);
    }
}

/* Processes. */

static void miss_calls(const struct heap_tracker *heap_tracker, struct followed_process *process)
{
    process->coverage.misses_history = true;
    process->coverage.misses_calls |= heap_tracker->in_window;
}

static void set_mode(struct heap_tracker *heap_tracker, struct followed_process *process,
                     uint64_t mode)
{
    /* A named heap's calls are never sampled or only counted. */
    if (heap_tracker->filter->settings.heap && mode != MODE_PAUSED && mode != MODE_FULL)
        mode = MODE_EVENTS;
    process->mode = mode < MODE_COUNT ? (enum trace_mode)mode : MODE_PAUSED;
    process->coverage.modes |= 1U << process->mode;
    if (!mode_has_every_call(process->mode))
        miss_calls(heap_tracker, process);
}

static void count_loss(const struct heap_tracker *heap_tracker, struct followed_process *process,
                       const struct event *event)
{
    if (!event->lost.count) {
        process->coverage.uncounted_loss = true;
        return;
    }
    if (!process->coverage.lost_events && !process->memory.heap.peak)
        process->coverage.calls_since_ns = event->time_ns;
    if (event->flags & EVENT_MAY_BE_MAPPINGS && !process->coverage.mappings_lost_ns)
        process->coverage.mappings_lost_ns = event->time_ns;
    process->coverage.lost_events += event->lost.count;
    process->coverage.samples_are_whole = false;
    miss_calls(heap_tracker, process);
}

/* False if the process is not to be followed, or has ended. */
static bool begin_process(struct heap_tracker *heap_tracker, uint32_t id)
{
    struct followed_process *process = process_of(heap_tracker, id);
    if (!process->taken || process->coverage.ended)
        return false;
    const struct process *known = process->known;
    process->forked = known->origin == ORIGIN_FORK || known->joined;
    process->coverage.selected = heap_tracker->in_window;
    process->coverage.samples_are_whole = true;
    set_mode(heap_tracker, process, known->start_mode);
    live_blocks_init(&process->blocks);
    mappings_init(&process->mappings);
    heap_tracker->running_processes++;
    return true;
}

static void release_everything(struct heap_tracker *heap_tracker, struct followed_process *process,
                               const struct event *last, enum step_cause cause)
{
    if (!heap_tracker->in_window)
        cause = CAUSE_END_BEFORE_WINDOW;
    const struct block *blocks = process->blocks.entries;
    for (size_t i = 0; i < process->blocks.entry_count; i++)
        if (blocks[i].address)
            heap_tracker_drop_block(heap_tracker, last, cause, &blocks[i]);
    unmap_range(heap_tracker, process, last, 0, UINT64_MAX, cause);
    g_assert(!process->memory.mapped.level); /* all that was added has been removed */
    live_blocks_clear(&process->blocks);
    mappings_clear(&process->mappings);
    g_assert(heap_tracker->running_processes > 0); /* begin_process() counted it; it ends once */
    heap_tracker->running_processes--;
}

/* What may be freed unseen is forgotten, so that it never shows as a leak. */
static void change_mode(struct heap_tracker *heap_tracker, struct followed_process *process,
                        const struct event *event)
{
    enum trace_mode before = process->mode;
    set_mode(heap_tracker, process, event->mode.mode);
    if (mode_has_every_call(before) && !mode_has_every_call(process->mode))
        heap_tracker_keep_only_samples(heap_tracker, process, event);
    if (mode_sees_every_call(before) && !mode_sees_every_call(process->mode))
        unmap_range(heap_tracker, process, event, 0, UINT64_MAX, CAUSE_MODE_CHANGE);
    if (before == MODE_HEAP && mode_has_every_call(process->mode) && !process->memory.heap.peak)
        process->coverage.calls_since_ns = event->time_ns;
}

static void follow_ledger(struct heap_tracker *heap_tracker, struct followed_process *process,
                          const struct event *event)
{
    heap_tracker_deliver(heap_tracker);
    if (!heap_tracker->ledger) {
        heap_tracker->ledger = ledger_steps_new(heap_tracker->filter, heap_tracker->consumers,
                                                heap_tracker->memory.heap, heap_tracker->in_window);
        for (uint32_t id = 0; id < heap_tracker->processes->len; id++)
            ledger_steps_set_heap(heap_tracker->ledger, id,
                                  process_of(heap_tracker, id)->memory.heap);
    }
    ledger_steps_take_over(heap_tracker->ledger, event, process->unknown_frees);
    const struct block *blocks = process->blocks.entries;
    for (size_t i = 0; i < process->blocks.entry_count; i++)
        if (blocks[i].address && blocks[i].selected)
            ledger_steps_give_up(
                heap_tracker->ledger, event, &blocks[i],
                heap_tracker->spans
                    ? spans_at_birth(heap_tracker->spans, event->process, blocks[i].address)
                    : NULL);
}

/* A ledger knows nothing of threads, of single blocks or of a named heap. */
static bool begins_ledger(const struct heap_tracker *heap_tracker, const struct event *event)
{
    const struct filter *filter = heap_tracker->filter;
    return event->kind == EVENT_LEDGER && !filter->settings.threads && !filter->settings.heap &&
           !filter_needs_single_blocks(filter) &&
           !(heap_tracker->ledger && ledger_steps_coverage(heap_tracker->ledger, event->process));
}

/* Every event that is not about a block or a mapping has a step, shown or not. */
static void take_other(struct heap_tracker *heap_tracker, struct followed_process *process,
                       const struct event *event, bool thread_taken)
{
    if (event->kind == EVENT_MODE || event->kind == EVENT_LOST)
        heap_tracker_deliver(heap_tracker); /* while the trust in the earlier steps holds */
    if (event->kind == EVENT_MODE) {
        change_mode(heap_tracker, process, event);
    } else if (event->kind == EVENT_LOST) {
        count_loss(heap_tracker, process, event);
    } else if (begins_ledger(heap_tracker, event)) {
        follow_ledger(heap_tracker, process, event);
    } else if (event_is(event, ENDS_PROCESS)) {
        release_everything(heap_tracker, process, event, CAUSE_PROCESS_END);
        process->coverage.ended = true;
    }
    bool shown = !event_is(event, FINDING) && heap_tracker->in_window && thread_taken &&
                 !event_is(event, OF_LEDGER);
    struct step *step = add_step(heap_tracker, event, CAUSE_CALL, shown ? STEP_SHOWN : 0);
    if (event->kind == EVENT_RSS || event_is(event, ENDS_PROCESS))
        heap_tracker_set_rss(heap_tracker, process, step);
}

static inline bool takes_thread(struct heap_tracker *heap_tracker, const struct event *event)
{
    struct followed_thread *thread = thread_of(heap_tracker, event->thread);
    if (G_UNLIKELY(!thread->seen || event->kind == EVENT_THREAD_NAME)) {
        thread->seen = true;
        thread->taken = filter_takes_thread(heap_tracker->filter,
                                            trace_thread(heap_tracker->trace, event->thread));
    }
    return thread->taken;
}

void heap_tracker_take_one(struct heap_tracker *heap_tracker, const struct event *event)
{
    struct followed_process *process = process_of(heap_tracker, event->process);
    /* A tree is measured at once, so a process's part may come just after its end. */
    if (G_UNLIKELY(event_is(event, OF_RSS_SPLIT)) && process->taken && heap_tracker->in_window)
        rss_splits_take(&heap_tracker->rss_splits, event, &process->mappings);
    if (G_UNLIKELY(!is_running(process)) && !begin_process(heap_tracker, event->process))
        return;
    bool thread_taken = takes_thread(heap_tracker, event);
    if (event_is(event, ALLOCATES))
        take_allocation(heap_tracker, process, event, thread_taken);
    else if (event->kind == EVENT_FREE)
        take_free(heap_tracker, process, event, thread_taken);
    else if (event_is(event, OF_MAPPING))
        take_mapping(heap_tracker, process, event, thread_taken);
    else if (event->kind == EVENT_LIVE_SAMPLE)
        heap_tracker_take_live_sample(heap_tracker, process, event, thread_taken);
    else
        take_other(heap_tracker, process, event, thread_taken);
}

static void forget_peaks(struct memory_gauges *memory, uint64_t time_ns)
{
    gauge_forget_peak(&memory->heap, time_ns);
    gauge_forget_peak(&memory->mapped, time_ns);
    gauge_forget_peak(&memory->rss, time_ns);
}

void heap_tracker_open_window(struct heap_tracker *heap_tracker, uint64_t time_ns)
{
    g_assert(!heap_tracker->in_window && !heap_tracker->step_count);
    heap_tracker->in_window = true;
    forget_peaks(&heap_tracker->memory, time_ns);
    gauge_forget_peak(&heap_tracker->tree_rss.least, time_ns);
    gauge_forget_peak(&heap_tracker->tree_rss.most, time_ns);
    for (uint32_t id = 0; id < heap_tracker->processes->len; id++) {
        struct followed_process *process = process_of(heap_tracker, id);
        process->coverage.rss_before_window = process->memory.rss.peak;
        forget_peaks(&process->memory, time_ns);
        if (is_running(process)) {
            process->coverage.selected = true;
            set_mode(heap_tracker, process, process->mode);
        }
    }
    struct event opening = {.time_ns = time_ns, .kind = EVENT_KIND_COUNT};
    add_step(heap_tracker, &opening, CAUSE_CALL, STEP_OPENS_WINDOW);
    heap_tracker_deliver(heap_tracker);
}

void heap_tracker_finish(struct heap_tracker *heap_tracker, uint64_t time_ns)
{
    for (uint32_t id = 0; id < heap_tracker->processes->len; id++) {
        struct followed_process *process = process_of(heap_tracker, id);
        struct event end = {.time_ns = time_ns, .process = id, .kind = EVENT_PROCESS_EXIT};
        if (is_running(process))
            release_everything(heap_tracker, process, &end, CAUSE_STREAM_END);
        heap_tracker_deliver(heap_tracker);
        if (heap_tracker->ledger)
            ledger_steps_finish(heap_tracker->ledger, &end);
    }
}

void heap_tracker_search_for_loss(struct heap_tracker *heap_tracker, const struct event *events,
                                  size_t count)
{
    for (const struct event *event = events; event < events + count; event++) {
        struct followed_thread *thread = thread_of(heap_tracker, event->thread);
        if (event->kind == EVENT_LOST && !thread->seen_past_window)
            count_loss(heap_tracker, process_of(heap_tracker, event->process), event);
        /* Only the ring keeps a thread's calls in order; other events may come from elsewhere. */
        thread->seen_past_window |= event_is_heap_call(event);
    }
}
