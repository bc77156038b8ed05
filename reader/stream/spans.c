#include "reader/stream/spans.h"

#include "reader/base/containers.h"

struct spans {
    const struct trace *trace;
    GArray *observers; /* struct span_observer */
    bool follows_blocks;
    bool shows_every_step; /* to an observer, even in a trace without user events */
    GPtrArray *processes;  /* struct process_spans or NULL, by id */
    GPtrArray *threads;    /* struct thread_spans or NULL, by id */
    GPtrArray *retired;    /* struct span: held only until the present steps have been consumed */
    /* As a process's `blocks`, during a change of mode: those that may come back as estimates. */
    GHashTable *set_aside;
    uint64_t count;
};

/* A task or a thread: something within which spans nest. */
struct nest {
    uint64_t task; /* or 0 */
    struct span *innermost;
    uint32_t thread; /* where a task is running, or NO_ID */
};

struct thread_spans {
    struct nest own;
    struct nest *current; /* `own`, or the running task's */
    uint64_t task;        /* of its last switch, even if another thread has taken that up since */
    unsigned index;       /* among its process's `threads` */
};

struct process_spans {
    GHashTable *tasks;    /* struct nest by task, for those that are running or have open spans */
    GPtrArray *threads;   /* struct thread_spans */
    GHashTable *blocks;   /* struct span by address: the one in which a live block was allocated */
    enum trace_mode mode; /* MODE_COUNT until an event has given one */
    bool has_skipped_calls; /* it has been in a mode that leaves some out, other than a pause */
};

/* Why and when spans end. */
struct ending {
    enum span_cut cut;
    uint64_t time_ns;
};

static struct span *hold(const struct span *span)
{
    struct span *held = (struct span *)span;
    if (held)
        g_ref_count_inc(&held->holders);
    return held;
}

/* Each holds its parent. This is a loop, since a damaged trace can nest without end. */
static void let_go(void *held)
{
    for (struct span *span = held; span && g_ref_count_dec(&span->holders);) {
        struct span *parent = (struct span *)span->parent;
        if (span->free_data)
            span->free_data(span->data);
        g_free(span);
        span = parent;
    }
}

static bool skips_calls(enum trace_mode mode)
{
    return mode == MODE_SAMPLED || mode == MODE_COUNTERS || mode == MODE_HEAP;
}

static struct process_spans *process_of(struct spans *spans, uint32_t id)
{
    void **slot = table_slot(spans->processes, id);
    if (G_UNLIKELY(!*slot)) {
        struct process_spans *process = *slot = g_new0(struct process_spans, 1);
        process->mode = MODE_COUNT;
        process->has_skipped_calls = skips_calls(trace_process(spans->trace, id)->start_mode);
        process->tasks = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
        process->blocks = g_hash_table_new_full(NULL, NULL, NULL, let_go);
        process->threads = g_ptr_array_new_with_free_func(g_free);
    }
    return *slot;
}

static struct thread_spans *thread_of(struct spans *spans, const struct event *event)
{
    void **slot = table_slot(spans->threads, event->thread);
    if (G_UNLIKELY(!*slot)) {
        struct thread_spans *thread = *slot = g_new0(struct thread_spans, 1);
        thread->current = &thread->own;
        uint32_t process = trace_thread(spans->trace, event->thread)->process;
        GPtrArray *siblings = process_of(spans, process)->threads;
        thread->index = siblings->len;
        g_ptr_array_add(siblings, thread);
    }
    return *slot;
}

/* Spans. */

static struct span *push(struct spans *spans, struct nest *nest, const struct step *step)
{
    const struct event *event = step->event;
    struct span *span = g_new(struct span, 1);
    *span = (struct span){
        .id = ++spans->count,
        .name = event->name_id,
        .process = event->process,
        .thread = event->thread,
        .end_thread = event->thread,
        .task = nest->task,
        .parent = hold(nest->innermost),
        .depth = nest->innermost ? nest->innermost->depth + 1 : 0,
        .begin_ns = event->time_ns,
        .shown = step->flags & STEP_SHOWN,
    };
    g_ref_count_init(&span->holders);
    nest->innermost = span;
    return span;
}

static void pop(struct spans *spans, struct nest *nest, struct ending ending)
{
    struct span *span = nest->innermost;
    span->cut = ending.cut;
    span->end_ns = MAX(ending.time_ns, span->begin_ns);
    span->counts_every_call = !thread_is_domain(trace_thread(spans->trace, span->thread)) &&
                              !process_of(spans, span->process)->has_skipped_calls;
    FOR_EACH (const struct span_observer, observer, spans->observers)
        if (observer->end)
            observer->end(observer->state, span);

    nest->innermost = (struct span *)span->parent;
    if (nest->innermost) {
        nest->innermost->allocations += span->allocations;
        nest->innermost->bytes_allocated += span->bytes_allocated;
    }
    g_clear_pointer(&span->begin_payload, g_free);
    span->end_payload = NULL;
    g_ptr_array_add(spans->retired, span);
}

static void empty(struct spans *spans, struct nest *nest, struct ending ending)
{
    while (nest->innermost)
        pop(spans, nest, ending);
}

static void begin_span(struct spans *spans, struct nest *nest, const struct step *step)
{
    struct span *span = push(spans, nest, step);
    span->begin_payload = payload_copy(step->event->payload);
    FOR_EACH (const struct span_observer, observer, spans->observers)
        if (observer->begin)
            observer->begin(observer->state, span);
    /* It was overtaken by a pause, which may have dropped its end. */
    if (process_of(spans, span->process)->mode == MODE_PAUSED)
        pop(spans, nest, (struct ending){SPAN_CUT_BY_PAUSE, span->begin_ns});
}

/* The search is bounded, or ends that match nothing would take time in the square of the depth. */
static struct span *find_open(const struct nest *nest, uint32_t name)
{
    enum { MOST_SKIPPED = 1024 };
    const struct span *span = nest->innermost;
    for (unsigned skipped = 0; span && skipped <= MOST_SKIPPED; skipped++, span = span->parent)
        if (span->name == name)
            return (struct span *)span;
    return NULL;
}

static void end_span(struct spans *spans, struct nest *nest, const struct step *step)
{
    const struct event *event = step->event;
    struct span *open = find_open(nest, event->name_id);
    struct span *span = open ? open : push(spans, nest, step);
    while (nest->innermost != span)
        pop(spans, nest, (struct ending){SPAN_NO_END, event->time_ns});
    span->end_thread = event->thread;
    span->end_payload = event->payload;
    span->shown |= (step->flags & STEP_SHOWN) != 0;
    pop(spans, nest, (struct ending){open ? SPAN_WHOLE : SPAN_NO_BEGINNING, event->time_ns});
}

static void attach_context(struct span *span, const struct span_context *context)
{
    if (span && context) {
        span->has_context = true;
        span->context = *context;
    }
}

/* Tasks. */

static struct nest *nest_of_task(struct process_spans *process, uint64_t task)
{
    struct nest *nest = g_hash_table_lookup(process->tasks, &task);
    if (!nest) {
        nest = g_new(struct nest, 1);
        *nest = (struct nest){.task = task, .thread = NO_ID};
        g_hash_table_insert(process->tasks, &nest->task, nest);
    }
    return nest;
}

static void leave_task(struct process_spans *process, struct thread_spans *thread)
{
    struct nest *nest = thread->current;
    thread->current = &thread->own;
    thread->task = 0;
    nest->thread = NO_ID;
    if (nest->task && !nest->innermost)
        g_hash_table_remove(process->tasks, &nest->task);
}

static void switch_task(struct spans *spans, struct thread_spans *thread, const struct event *event)
{
    struct process_spans *process = process_of(spans, event->process);
    struct ending loss = {SPAN_CUT_BY_LOSS, event->time_ns};
    /* After a gap, what seemed to be the thread's own spans were those of a task. */
    if (thread->task != event->task.other)
        empty(spans, thread->current, loss);
    leave_task(process, thread);
    if (!event->task.id)
        return;

    /* The task has run unseen, on a thread whose loss is yet to be reported. */
    struct nest *nest = nest_of_task(process, event->task.id);
    if (event->flags & EVENT_MISSED_TURN)
        empty(spans, nest, loss);
    /* A scheduler need not say that a thread has left a task before another takes it up. */
    if (nest->thread != NO_ID) {
        struct thread_spans *last = g_ptr_array_index(spans->threads, nest->thread);
        last->current = &last->own;
    }
    nest->thread = event->thread;
    thread->current = nest;
    thread->task = nest->task;
}

/* Gaps and ends. */

static void empty_tasks(struct spans *spans, struct process_spans *process, struct ending ending)
{
    GHashTableIter tasks;
    g_hash_table_iter_init(&tasks, process->tasks);
    for (struct nest *nest; g_hash_table_iter_next(&tasks, NULL, (void **)&nest);) {
        empty(spans, nest, ending);
        if (nest->thread == NO_ID)
            g_hash_table_iter_remove(&tasks);
    }
}

static void empty_thread(struct spans *spans, struct process_spans *process,
                         struct thread_spans *thread, struct ending ending)
{
    empty(spans, thread->current, ending);
    empty(spans, &thread->own, ending);
    leave_task(process, thread);
}

static void empty_process(struct spans *spans, struct process_spans *process, struct ending ending)
{
    for (unsigned i = 0; i < process->threads->len; i++)
        empty_thread(spans, process, g_ptr_array_index(process->threads, i), ending);
    empty_tasks(spans, process, ending);
}

/* The missing events may have been those of any task. */
static void take_loss(struct spans *spans, struct thread_spans *thread, const struct event *event)
{
    struct process_spans *process = process_of(spans, event->process);
    struct ending loss = {SPAN_CUT_BY_LOSS, event->time_ns};
    if (trace_thread(spans->trace, event->thread)->tid == 0) {
        empty_process(spans, process, loss);
        return;
    }
    empty_thread(spans, process, thread, loss);
    empty_tasks(spans, process, loss);
}

static void take_mode(struct spans *spans, const struct event *event)
{
    struct process_spans *process = process_of(spans, event->process);
    g_hash_table_remove_all(spans->set_aside); /* the change's own step is its last */
    /* A change to the same mode stands for changes that were not delivered. */
    bool cuts = event->mode.mode == MODE_PAUSED || event->mode.mode == process->mode;
    process->mode = (enum trace_mode)event->mode.mode;
    process->has_skipped_calls |= skips_calls(process->mode);
    if (cuts)
        empty_process(spans, process, (struct ending){SPAN_CUT_BY_PAUSE, event->time_ns});
}

static void take_event(struct spans *spans, struct thread_spans *thread, const struct step *step)
{
    const struct event *event = step->event;
    switch (event->kind) {
    case EVENT_BEGIN:
        begin_span(spans, thread->current, step);
        break;
    case EVENT_END:
        end_span(spans, thread->current, step);
        break;
    case EVENT_SPAN_CONTEXT:
        attach_context(thread->current->innermost, payload_context(event->payload));
        break;
    case EVENT_TASK_SWITCH:
        switch_task(spans, thread, event);
        break;
    case EVENT_LOST:
        take_loss(spans, thread, event);
        break;
    case EVENT_MODE:
        take_mode(spans, event);
        break;
    case EVENT_EXEC:
    case EVENT_PROCESS_EXIT:
        empty_process(spans, process_of(spans, event->process),
                      (struct ending){SPAN_NO_END, event->time_ns});
        break;
    default:
        break;
    }
}

static void follow_blocks(struct spans *spans, struct step *step)
{
    GHashTable *blocks = process_of(spans, step->event->process)->blocks;
    void *released = GSIZE_TO_POINTER(step->released.address);
    void *span;
    if (step->flags & STEP_REMOVES_BLOCK &&
        g_hash_table_steal_extended(blocks, released, NULL, &span)) {
        step->released_span = span;
        g_ptr_array_add(spans->retired, span);
        if (step->cause == CAUSE_MODE_CHANGE && step->released.sample_level)
            g_hash_table_insert(spans->set_aside, released, hold(span));
    }
    if (!(step->flags & STEP_ADDS_BLOCK))
        return;
    if (step->cause == CAUSE_MODE_CHANGE)
        step->span = g_hash_table_lookup(spans->set_aside, released);
    if (step->span)
        g_hash_table_insert(blocks, GSIZE_TO_POINTER(step->event->block.address), hold(step->span));
}

const struct span *spans_at_birth(struct spans *spans, uint32_t process, uint64_t address)
{
    return g_hash_table_lookup(process_of(spans, process)->blocks, GSIZE_TO_POINTER(address));
}

static void place_step(struct spans *spans, struct step *step)
{
    const struct nest *nest = &(const struct nest){0};
    if (step_is_direct(step)) {
        struct thread_spans *thread = thread_of(spans, step->event);
        if (!event_is_heap_call(step->event))
            take_event(spans, thread, step);
        nest = thread->current;
    }
    if (step->flags & STEP_ALLOCATION && nest->innermost) {
        nest->innermost->allocations += step_allocations(step).blocks;
        nest->innermost->bytes_allocated += step_allocations(step).bytes;
    }
    step->span = nest->innermost;
    step->task = nest->task;
    step->released_span = NULL;
    if (spans->follows_blocks && step->flags & STEP_CHANGES_HEAP)
        follow_blocks(spans, step);
}

void spans_take(struct spans *spans, struct step *steps, size_t count)
{
    bool has_spans = spans->trace->has_user_events;
    g_ptr_array_set_size(spans->retired, 0);
    for (struct step *step = steps; step < steps + count; step++) {
        /* A change of mode bears on the spans that come later. */
        if (has_spans || step->event->kind == EVENT_MODE)
            place_step(spans, step);
        if (!has_spans && !spans->shows_every_step)
            continue;
        FOR_EACH (const struct span_observer, observer, spans->observers)
            if (observer->step)
                observer->step(observer->state, step);
    }
}

static void free_process(void *data)
{
    struct process_spans *process = data;
    if (!process)
        return;
    g_hash_table_unref(process->blocks);
    g_hash_table_unref(process->tasks);
    g_ptr_array_unref(process->threads);
    g_free(process);
}

struct spans *spans_new(const struct trace *trace)
{
    struct spans *spans = g_new(struct spans, 1);
    *spans = (struct spans){
        .trace = trace,
        .observers = g_array_new(false, false, sizeof(struct span_observer)),
        .set_aside = g_hash_table_new_full(NULL, NULL, NULL, let_go),
        .retired = g_ptr_array_new_with_free_func(let_go),
        .processes = g_ptr_array_new_with_free_func(free_process),
        .threads = g_ptr_array_new(),
    };
    return spans;
}

void spans_add_observer(struct spans *spans, const struct span_observer *observer)
{
    g_array_append_vals(spans->observers, observer, 1);
    spans->follows_blocks |= observer->needs_released_span;
    spans->shows_every_step |= observer->step && !observer->needs_only_spans;
}

void spans_mark_threads_of_tasks(const struct spans *spans, bool *marks)
{
    for (uint32_t id = 0; id < spans->processes->len; id++) {
        const struct process_spans *process = spans->processes->pdata[id];
        if (!process)
            continue;
        GHashTableIter tasks;
        g_hash_table_iter_init(&tasks, process->tasks);
        for (struct nest *nest; g_hash_table_iter_next(&tasks, NULL, (void **)&nest);)
            for (const struct span *span = nest->innermost; span; span = span->parent)
                marks[span->thread] = true;
    }
}

static void forget_thread(struct spans *spans, const struct thread *known)
{
    struct thread_spans *thread = g_steal_pointer(&spans->threads->pdata[known->id]);
    struct process_spans *process = process_of(spans, known->process);
    empty(spans, &thread->own, (struct ending){SPAN_NO_END, known->silent_from_ns});
    leave_task(process, thread);
    struct thread_spans *last = process->threads->pdata[process->threads->len - 1];
    last->index = thread->index;
    g_ptr_array_remove_index_fast(process->threads, thread->index);
}

void spans_follow_merge(struct spans *spans, const struct merge *merge)
{
    for (uint32_t id = 0; id < spans->threads->len; id++)
        if (merge_takes_thread(merge, id) && spans->threads->pdata[id])
            forget_thread(spans, trace_thread(spans->trace, id));
    for (uint32_t id = 0; id < spans->processes->len; id++)
        if (merge_takes_process(merge, id))
            free_process(g_steal_pointer(&spans->processes->pdata[id]));
}

void spans_finish(struct spans *spans, uint64_t time_ns)
{
    struct ending ending = {SPAN_STILL_OPEN, time_ns};
    for (uint32_t id = 0; id < spans->processes->len; id++)
        empty_process(spans, process_of(spans, id), ending);
}

void spans_free(struct spans *spans)
{
    g_array_set_size(spans->observers, 0);
    spans_finish(spans, 0);
    g_array_unref(spans->observers);
    g_ptr_array_unref(spans->retired);
    g_hash_table_unref(spans->set_aside);
    g_ptr_array_unref(spans->threads);
    g_ptr_array_unref(spans->processes);
    g_free(spans);
}

bool span_own_duration(const struct span *span, uint64_t *ns)
{
    const struct payload *begin = span->begin_payload;
    const struct payload *end = span->end_payload;
    if (!begin || !end || !begin->has_clock || !end->has_clock || end->clock_ns < begin->clock_ns)
        return false;
    *ns = end->clock_ns - begin->clock_ns;
    return true;
}

const char *span_cut_name(enum span_cut cut)
{
    static const char *const names[] = {
        [SPAN_CUT_BY_LOSS] = "loss",          [SPAN_CUT_BY_PAUSE] = "pause",
        [SPAN_NO_BEGINNING] = "no_beginning", [SPAN_NO_END] = "no_end",
        [SPAN_STILL_OPEN] = "still_open",
    };
    return names[cut];
}
