#include "reader/stream/ledger_steps.h"

#include "reader/base/containers.h"

struct led_process {
    struct gauge heap;
    struct ledger_coverage coverage;
    GHashTable *held; /* struct amount by stack; NULL unless a ledger leads, and it has not ended */
    bool is_led, has_status;
    uint32_t thread;
    uint64_t other_frees;

    /* A ledger gives calls and levels, and the frees are what they differ by. */
    int64_t frees_by_stack, frees_over_time;
};

struct ledger_steps {
    struct filter *filter;
    const GArray *consumers;
    struct gauge all;
    bool in_window;
    GArray *processes; /* struct led_process, by id */

    unsigned kinds; /* of the consumers that the waiting steps are for */
    size_t count;
    struct step steps[STREAM_BATCH];
    struct event events[STREAM_BATCH]; /* for the step with the same index, if it needs one */
};

static void clear_process(void *process)
{
    g_clear_pointer(&((struct led_process *)process)->held, g_hash_table_unref);
}

struct ledger_steps *ledger_steps_new(struct filter *filter, const GArray *consumers,
                                      struct gauge all, bool in_window)
{
    struct ledger_steps *self = g_new0(struct ledger_steps, 1);
    self->filter = filter;
    self->consumers = consumers;
    self->all = all;
    self->in_window = in_window;
    self->processes = g_array_new(false, true, sizeof(struct led_process));
    g_array_set_clear_func(self->processes, clear_process);
    return self;
}

void ledger_steps_free(struct ledger_steps *self)
{
    g_array_unref(self->processes);
    g_free(self);
}

static struct led_process *process_of(const struct ledger_steps *self, uint32_t id)
{
    return array_slot(self->processes, struct led_process, id);
}

void ledger_steps_set_heap(struct ledger_steps *self, uint32_t process, struct gauge heap)
{
    process_of(self, process)->heap = heap;
}

void ledger_steps_forget(struct ledger_steps *self, uint32_t process)
{
    clear_process(process_of(self, process));
    *process_of(self, process) = (struct led_process){0};
}

struct gauge ledger_steps_all(const struct ledger_steps *self)
{
    return self->all;
}

struct gauge ledger_steps_heap(const struct ledger_steps *self, uint32_t process)
{
    return process_of(self, process)->heap;
}

const struct ledger_coverage *ledger_steps_coverage(const struct ledger_steps *self,
                                                    uint32_t process)
{
    const struct led_process *led = process_of(self, process);
    return led->is_led ? &led->coverage : NULL;
}

/* Making steps. */

static void deliver(struct ledger_steps *self)
{
    deliver_steps(self->consumers, self->kinds, self->steps, self->count);
    self->count = 0;
}

static struct step *add_step(struct ledger_steps *self, unsigned kinds, const struct step *step)
{
    if (self->count == STREAM_BATCH || kinds != self->kinds)
        deliver(self);
    self->kinds = kinds;
    self->steps[self->count] = *step;
    return &self->steps[self->count++];
}

/* Its event is a copy of `event`, without an address. */
static struct step *add_ledger_step(struct ledger_steps *self, unsigned kinds,
                                    const struct event *event, unsigned flags)
{
    struct step *step =
        add_step(self, kinds, &(struct step){.flags = (uint16_t)flags, .cause = CAUSE_LEDGER});
    struct event *copy = &self->events[step - self->steps];
    *copy = *event;
    copy->block.address = 0;
    unsigned level = process_of(self, event->process)->coverage.status.sample_level;
    if (level && event_is(event, OF_LEDGER))
        copy->flags |= (uint8_t)(level << EVENT_SAMPLE_SHIFT);
    step->event = copy;
    step->released =
        (struct block){.size = event->block.size, .stack = event->stack, .thread = event->thread};
    step->levels =
        (struct step_levels){process_of(self, event->process)->heap.level, self->all.level};
    return step;
}

static void move_heap(struct ledger_steps *self, struct step *step, uint64_t time_ns)
{
    step->flags &= ~(STEP_PEAK_OF_PROCESS | STEP_PEAK_OF_ALL);
    move_gauges(&process_of(self, step->event->process)->heap, &self->all,
                step->added.bytes - step->removed.bytes, step, time_ns);
}

/* So many blocks come and go at once, and no level moves. */
static void add_calls(struct ledger_steps *self, unsigned kinds, const struct event *event,
                      struct amount calls, unsigned flags)
{
    if (self->count + 2 > STREAM_BATCH)
        deliver(self);
    add_ledger_step(self, kinds, event, flags | STEP_SHOWN | STEP_ALLOCATION | STEP_ADDS_BLOCK)
        ->added = calls;
    add_ledger_step(self, kinds, event, STEP_REMOVES_BLOCK)->removed = calls;
}

static void add_frees(struct ledger_steps *self, unsigned kinds, const struct event *event,
                      uint64_t frees, unsigned flags)
{
    struct event counted = *event;
    counted.ledger.blocks = frees;
    add_ledger_step(self, kinds, &counted, flags | STEP_FREE);
}

/* The ledger's events. */

static bool counts_single_calls(const struct ledger_steps *self)
{
    return self->filter->selects_times;
}

static unsigned flag_of_estimates(const struct led_process *process)
{
    return process->coverage.status.limits & LEDGER_OF_SAMPLES ? STEP_ADDS_ESTIMATE : 0;
}

static void settle_frees(struct ledger_steps *self, unsigned kinds, const struct event *event,
                         int64_t *owed)
{
    if (*owed <= 0 || counts_single_calls(self))
        return;
    add_frees(self, kinds, event, (uint64_t)*owed, 0);
    *owed = 0;
}

static void take_status(struct ledger_steps *self, struct led_process *process,
                        const struct event *event)
{
    struct ledger_status status = event_ledger_status(event);
    /* A consumer may ask how far each batch can be trusted. */
    deliver(self);
    /* Only a status that ends a look follows the present level. Frees that were settled against an
     * empty heap, or that of an earlier peak, could be too many. */
    bool ends_look = process->has_status && !status.peak_ns && !process->coverage.status.peak_ns;
    process->has_status = true;
    unsigned earlier_limits = process->coverage.status.limits;
    process->coverage.status = status;
    process->coverage.status.limits |= earlier_limits;
    add_ledger_step(self, OF_HEAP, event, 0);
    if (!ends_look)
        return;
    if (!flag_of_estimates(process))
        settle_frees(self, OF_HEAP_BY_STACK, event, &process->frees_by_stack);
    settle_frees(self, OF_HEAP_OVER_TIME, event, &process->frees_over_time);
    if (status.other_frees > process->other_frees && !self->filter->selects_blocks &&
        !counts_single_calls(self)) {
        const struct process *known = trace_process(self->filter->trace, event->process);
        bool forked = known->origin == ORIGIN_FORK || known->joined;
        add_frees(self, OF_HEAP_BY_STACK, event, status.other_frees - process->other_frees,
                  forked ? STEP_INHERITED : STEP_UNMATCHED);
        process->other_frees = status.other_frees;
    }
}

static bool is_wanted(struct ledger_steps *self, struct led_process *process,
                      const struct event *event)
{
    const struct filter_settings *settings = &self->filter->settings;
    if (!self->filter->selects_blocks)
        return true;
    /* It has no sizes, and its small stacks are only as they were before. */
    if ((event->flags & LEDGER_OF_SPIKE) == LEDGER_OF_SPIKE)
        return false;
    if (event->flags & LEDGER_LACKS_SIZE) {
        bool is_by_size = settings->min_size || settings->max_size != UINT64_MAX;
        process->coverage.past_lacks_sizes |= is_by_size && event->kind == EVENT_LEDGER_LEVEL;
        return event->stack != NO_STACK && !is_by_size &&
               filter_takes_block(self->filter, 0, event->stack);
    }
    uint64_t smallest = event->ledger.size;
    uint64_t largest = event_ledger_largest_size(event);
    uint64_t wanted_size = MAX(smallest, settings->min_size);
    if (wanted_size > largest || !filter_takes_block(self->filter, wanted_size, event->stack))
        return false;
    bool is_within = smallest >= settings->min_size && largest <= settings->max_size;
    process->coverage.sizes_in_doubt |= !is_within;
    return is_within;
}

/* Splits one part of a change, which a bad file must not take below zero. */
static void split_change(uint64_t change, uint64_t *held, uint64_t *added, uint64_t *removed)
{
    *added = (int64_t)change > 0 ? change : 0;
    *removed = *added ? 0 : MIN(-change, *held);
    *held += *added - *removed;
}

static void take_level(struct ledger_steps *self, struct led_process *process,
                       const struct event *event)
{
    struct amount change = event_ledger_amount(event);
    if (event->flags & LEDGER_FALLS)
        change = (struct amount){-change.bytes, -change.blocks};
    struct amount *held = g_hash_table_lookup(process->held, GUINT_TO_POINTER(event->stack));
    if (!held)
        g_hash_table_insert(process->held, GUINT_TO_POINTER(event->stack),
                            held = g_new0(struct amount, 1));

    struct step *step = add_ledger_step(self, OF_HEAP, event, 0);
    split_change(change.bytes, &held->bytes, &step->added.bytes, &step->removed.bytes);
    split_change(change.blocks, &held->blocks, &step->added.blocks, &step->removed.blocks);
    if (step->added.bytes || step->added.blocks)
        step->flags |= STEP_ADDS_BLOCK | flag_of_estimates(process);
    if (step->removed.bytes || step->removed.blocks)
        step->flags |= STEP_REMOVES_BLOCK;
    process->frees_by_stack += (int64_t)(step->removed.blocks - step->added.blocks);
    process->frees_over_time += (int64_t)(step->removed.blocks - step->added.blocks);
    uint64_t peak_ns = process->coverage.status.peak_ns;
    move_heap(self, step, peak_ns && !self->filter->selects_times ? peak_ns : event->time_ns);
}

static void take_calls(struct ledger_steps *self, struct led_process *process,
                       const struct event *event)
{
    struct amount calls = event_ledger_amount(event);
    unsigned kinds = event->flags & LEDGER_UNDATED ? OF_HEAP_BY_STACK : OF_HEAP;
    if (event->flags & LEDGER_LACKS_SIZE)
        kinds = OF_HEAP_OVER_TIME;
    if (kinds & OF_HEAP_BY_STACK) {
        process->coverage.bytes_allocated += calls.bytes;
        process->frees_by_stack += (int64_t)calls.blocks;
    }
    if (kinds & OF_HEAP_OVER_TIME)
        process->frees_over_time += (int64_t)calls.blocks;
    if (counts_single_calls(self))
        return;
    add_calls(self, kinds, event, calls, flag_of_estimates(process));
    if (kinds == OF_HEAP_OVER_TIME)
        settle_frees(self, kinds, event, &process->frees_over_time);
}

/* A process's beginning and end. */

void ledger_steps_take_over(struct ledger_steps *self, const struct event *event,
                            uint64_t other_frees)
{
    struct led_process *process = process_of(self, event->process);
    process->is_led = true;
    process->held = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    process->thread = event->thread;
    process->other_frees = other_frees;
    process->coverage.had_single_calls = process->heap.peak != 0;
}

void ledger_steps_give_up(struct ledger_steps *self, const struct event *event,
                          const struct block *block, const struct span *birth)
{
    struct led_process *process = process_of(self, event->process);
    struct step *step = add_ledger_step(self, OF_HEAP, event, STEP_REMOVES_BLOCK);
    step->released = *block;
    step->released_span = birth;
    step->removed = block_amount(block, trace_process(self->filter->trace, event->process));
    process->frees_by_stack += (int64_t)step->removed.blocks;
    process->frees_over_time += (int64_t)step->removed.blocks;
    move_heap(self, step, event->time_ns);
}

static void release_everything(struct ledger_steps *self, const struct event *end,
                               enum step_cause cause)
{
    struct led_process *process = process_of(self, end->process);
    GHashTableIter each;
    void *stack;
    struct amount *held;
    g_hash_table_iter_init(&each, process->held);
    while (g_hash_table_iter_next(&each, &stack, (void **)&held)) {
        if (!held->bytes && !held->blocks)
            continue;
        struct step *step =
            add_step(self, OF_HEAP,
                     &(struct step){
                         .event = end,
                         .flags = STEP_REMOVES_BLOCK,
                         .cause = self->in_window ? cause : CAUSE_END_BEFORE_WINDOW,
                         .removed = *held,
                         .released = {.stack = GPOINTER_TO_UINT(stack), .thread = process->thread},
                     });
        move_heap(self, step, end->time_ns);
    }
    clear_process(process);
}

void ledger_steps_finish(struct ledger_steps *self, const struct event *end)
{
    if (process_of(self, end->process)->held)
        release_everything(self, end, CAUSE_STREAM_END);
    deliver(self);
}

/* The tracker's steps. */

static void open_window(struct ledger_steps *self, const struct step *opening)
{
    self->in_window = true;
    gauge_forget_peak(&self->all, opening->event->time_ns);
    for (uint32_t id = 0; id < self->processes->len; id++)
        gauge_forget_peak(&process_of(self, id)->heap, opening->event->time_ns);
    deliver(self);
    add_step(self, OF_HEAP, opening);
}

/* The ledger cannot say which of its calls were within a time, so then the single ones count. */
static void take_single_call(struct ledger_steps *self, const struct step *step)
{
    if (!(step->flags & STEP_SHOWN))
        return;
    struct step *shown = add_step(self, OF_HEAP, step);
    shown->flags = STEP_SHOWN;
    shown->added = shown->removed = (struct amount){0};
    if (!counts_single_calls(self))
        return;
    shown->flags |= step->flags & STEP_FREE;
    if (step->flags & STEP_ALLOCATION)
        add_calls(self, OF_HEAP, step->event,
                  step->flags & STEP_ADDS_BLOCK ? step->added : step_allocations(step),
                  step->flags & STEP_ADDS_ESTIMATE);
}

static void take_step_of_led(struct ledger_steps *self, struct led_process *process,
                             const struct step *step)
{
    const struct event *event = step->event;
    if (event_is_heap_call(event) || step->flags & STEP_CHANGES_HEAP) {
        take_single_call(self, step);
    } else if (event->kind == EVENT_LEDGER) {
        take_status(self, process, event);
    } else if (event->kind == EVENT_LEDGER_LEVEL) {
        if (is_wanted(self, process, event))
            take_level(self, process, event);
    } else if (event->kind == EVENT_LEDGER_CENSUS) {
        if (is_wanted(self, process, event))
            add_step(self, OF_HEAP_OVER_TIME, step)->cause = CAUSE_LEDGER;
    } else if (event->kind == EVENT_LEDGER_CALLS) {
        if (is_wanted(self, process, event))
            take_calls(self, process, event);
    } else {
        if (event_is(event, ENDS_PROCESS) && step_is_direct(step))
            release_everything(self, event, CAUSE_PROCESS_END);
        add_step(self, OF_HEAP, step);
    }
}

void ledger_steps_take(struct ledger_steps *self, const struct step *steps, size_t count)
{
    for (const struct step *step = steps; step < steps + count; step++) {
        struct led_process *process = process_of(self, step->event->process);
        if (step->flags & STEP_OPENS_WINDOW)
            open_window(self, step);
        else if (process->held)
            take_step_of_led(self, process, step);
        else if (step->flags & STEP_CHANGES_HEAP)
            move_heap(self, add_step(self, OF_HEAP, step), step->event->time_ns);
        else
            add_step(self, OF_HEAP, step);
    }
    deliver(self);
}
