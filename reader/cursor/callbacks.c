#include "reader/cursor/callbacks.h"

/* In libtrace.so, which a cursor on another process does without. */
__attribute__((weak, visibility("default"))) int libtrace_mute_thread_(int muted);

_Static_assert((int)LIBTRACE_CURSOR_BYTES == FIELD_BYTES, "the types have the same numbers");
_Static_assert((int)LIBTRACE_CURSOR_STILL_OPEN == SPAN_STILL_OPEN, "so have the cuts");

enum audience { NOBODY, ALLOCATIONS, LIFECYCLE, COUNTERS, EVENTS, LOSSES };

/* The members that most of the structures begin with. */
#define ORIGIN_OF(event)                                                                        \
    .time_ns = (event)->time_ns, .pid = trace_process(callbacks->trace, (event)->process)->pid, \
    .tid = trace_thread(callbacks->trace, (event)->thread)->tid

/* What the program does in a callback is the program's, and is traced. */
#define CALL_UNMUTED(kind, argument)                       \
    do {                                                   \
        callbacks->made++;                                 \
        mute_if(callbacks->reads_self, false);             \
        callbacks->kind(argument, callbacks->kind##_data); \
        mute_if(callbacks->reads_self, true);              \
    } while (0)

bool mute_if(bool reads_self, bool muted)
{
    return reads_self && libtrace_mute_thread_ && libtrace_mute_thread_(muted);
}

static enum audience audience_of(const struct event *event)
{
    if (event_is(event, HEAP_CALL | OF_NAMED_HEAP))
        return ALLOCATIONS;
    if (event_is(event, OF_LIFECYCLE))
        return LIFECYCLE;
    if (event->kind == EVENT_COUNTER)
        return COUNTERS;
    if (event->kind == EVENT_LOST)
        return LOSSES;
    return event_is_user_event(event) && !event_is(event, OF_SPAN) ? EVENTS : NOBODY;
}

static enum audience listener_for(const struct callbacks *callbacks, const struct event *event)
{
    const bool listens[] = {
        [ALLOCATIONS] = callbacks->allocation,
        [LIFECYCLE] = callbacks->lifecycle,
        [COUNTERS] = callbacks->counter,
        [EVENTS] = callbacks->event,
        [LOSSES] = callbacks->loss,
    };
    enum audience audience = audience_of(event);
    return listens[audience] ? audience : NOBODY;
}

static const char *name_of(const struct callbacks *callbacks, const struct event *event)
{
    return event_has_name(event) ? trace_name(callbacks->trace, event->name_id)->text : NULL;
}

static size_t list_fields(const struct trace *trace, const struct payload *payload,
                          struct libtrace_cursor_field fields[MAX_FIELDS])
{
    size_t count = 0;
    struct field_walk walk = fields_of(trace, payload);
    for (struct field_value value; count < MAX_FIELDS && next_field(&walk, &value); count++) {
        bool has_size = value.type == FIELD_STRING || value.type == FIELD_BYTES;
        fields[count] = (struct libtrace_cursor_field){
            value.name, (enum libtrace_cursor_type)value.type, has_size ? value.size : 0, {0}};
        if (has_size)
            fields[count].as.bytes = value.bytes;
        else
            fields[count].as.natural = value.natural;
    }
    return count;
}

static enum libtrace_cursor_heap_change change_of(const struct event *event)
{
    if (event->kind == EVENT_ALLOC || event->kind == EVENT_HEAP_ALLOC)
        return LIBTRACE_CURSOR_ALLOC;
    if (event->kind == EVENT_FREE || event->kind == EVENT_HEAP_FREE)
        return LIBTRACE_CURSOR_FREE;
    return event->kind == EVENT_REALLOC ? LIBTRACE_CURSOR_REALLOC : LIBTRACE_CURSOR_RESET;
}

/* It stays muted: a callback that allocated would otherwise call itself for ever. */
static void present_allocation(struct callbacks *callbacks, const struct event *event)
{
    bool is_named = event_is_of_named_heap(event);
    struct libtrace_cursor_allocation allocation = {
        ORIGIN_OF(event),
        .kind = change_of(event),
        .call = is_named ? NULL : trace_call_name(event->call),
        .heap = name_of(callbacks, event),
        .address = event->block.address,
        .old_address = is_named ? 0 : event->block.old_address,
        .size = event->block.size,
        .sampled = !is_named && event_sample_level(event),
    };
    callbacks->made++;
    callbacks->stack = event->stack;
    callbacks->allocation(&allocation, callbacks->allocation_data);
    callbacks->stack = NO_STACK;
}

static const char *lifecycle_text(const struct trace *trace, const struct event *event)
{
    switch (event->kind) {
    case EVENT_PROCESS_START:
        return trace_process(trace, event->process)->command;
    case EVENT_EXEC:
        return trace_process(trace, event->process)->exec_target;
    case EVENT_THREAD_NAME:
        return trace_string(trace, (uint32_t)event->name.string);
    case EVENT_MODULE_LOAD:
    case EVENT_MODULE_UNLOAD:
        return trace_module(trace, (uint32_t)event->module.id)->path;
    case EVENT_MODE:
        return trace_mode_name((unsigned)event->mode.mode);
    default:
        return NULL;
    }
}

static int64_t lifecycle_value(const struct process *process, const struct event *event)
{
    if (event->kind == EVENT_PROCESS_EXIT)
        return process->end == END_EXIT ? process->exit_status : -1;
    if (event->kind == EVENT_FORK)
        return (int64_t)event->fork.child_pid;
    return event->kind == EVENT_PROCESS_START ? process->ppid : 0;
}

static void present_lifecycle(struct callbacks *callbacks, const struct event *event)
{
    static const enum libtrace_cursor_stage stages[] = {
        [EVENT_THREAD_START] = LIBTRACE_CURSOR_THREAD_START,
        [EVENT_THREAD_NAME] = LIBTRACE_CURSOR_THREAD_NAME,
        [EVENT_THREAD_EXIT] = LIBTRACE_CURSOR_THREAD_EXIT,
        [EVENT_PROCESS_START] = LIBTRACE_CURSOR_PROCESS_START,
        [EVENT_FORK] = LIBTRACE_CURSOR_FORK,
        [EVENT_EXEC] = LIBTRACE_CURSOR_EXEC,
        [EVENT_PROCESS_EXIT] = LIBTRACE_CURSOR_PROCESS_EXIT,
        [EVENT_MODULE_LOAD] = LIBTRACE_CURSOR_MODULE_LOAD,
        [EVENT_MODULE_UNLOAD] = LIBTRACE_CURSOR_MODULE_UNLOAD,
        [EVENT_MODE] = LIBTRACE_CURSOR_MODE,
    };
    struct libtrace_cursor_lifecycle lifecycle = {
        ORIGIN_OF(event),
        .kind = stages[event->kind],
        .text = lifecycle_text(callbacks->trace, event),
        .value = lifecycle_value(trace_process(callbacks->trace, event->process), event),
    };
    CALL_UNMUTED(lifecycle, &lifecycle);
}

static void present_counter(struct callbacks *callbacks, const struct event *event)
{
    struct libtrace_cursor_counter counter = {
        ORIGIN_OF(event),
        .name = name_of(callbacks, event),
        .value = event->counter.value,
    };
    CALL_UNMUTED(counter, &counter);
}

static void present_event(struct callbacks *callbacks, const struct event *event)
{
    struct libtrace_cursor_field fields[MAX_FIELDS];
    struct libtrace_cursor_event presented = {
        ORIGIN_OF(event),
        .kind = event_kind_name(event->kind),
        .name = name_of(callbacks, event),
        .text = event_text_role(event) ? payload_text(event->payload) : NULL,
        .task = event_is_of_task(event) ? event->task.id : 0,
        .other_task = event_is_of_task(event) ? event->task.other : 0,
        .fields = fields,
        .field_count = list_fields(callbacks->trace, event->payload, fields),
    };
    CALL_UNMUTED(event, &presented);
}

static void present_loss(struct callbacks *callbacks, const struct event *event)
{
    struct libtrace_cursor_loss loss = {
        ORIGIN_OF(event),
        .count = event->lost.count,
        .words = event->lost.words,
    };
    CALL_UNMUTED(loss, &loss);
}

static void present_span(void *state, struct span *span)
{
    struct callbacks *callbacks = state;
    if (!callbacks->span)
        return;
    const struct trace *trace = callbacks->trace;
    const struct process *process = trace_process(trace, span->process);
    const struct name *name = trace_name(trace, span->name);
    struct libtrace_cursor_field begin_fields[MAX_FIELDS];
    struct libtrace_cursor_field end_fields[MAX_FIELDS];
    struct libtrace_cursor_span presented = {
        .begin_ns = span->begin_ns,
        .end_ns = span->end_ns,
        .pid = process->pid,
        .tid = trace_thread(trace, span->thread)->tid,
        .name = name->text,
        .cut = (enum libtrace_cursor_cut)span->cut,
        .depth = span->depth,
        .task = span->task,
        .of_collector = name->category == CATEGORY_COLLECTOR,
        .allocations_known =
            span->cut == SPAN_WHOLE && span->counts_every_call && !process->untraced,
        .allocations = span->allocations,
        .bytes_allocated = span->bytes_allocated,
        .begin_fields = begin_fields,
        .end_fields = end_fields,
        .begin_field_count = list_fields(trace, span->begin_payload, begin_fields),
        .end_field_count = list_fields(trace, span->end_payload, end_fields),
    };
    CALL_UNMUTED(span, &presented);
}

void callbacks_init(struct callbacks *callbacks, const struct trace *trace, bool reads_self)
{
    *callbacks = (struct callbacks){
        .trace = trace,
        .spans = spans_new(trace),
        .reads_self = reads_self,
    };
    spans_add_observer(callbacks->spans,
                       &(struct span_observer){.end = present_span, .state = callbacks});
}

void callbacks_clear(struct callbacks *callbacks)
{
    spans_free(callbacks->spans);
}

bool callbacks_may_want(const struct callbacks *callbacks, const struct event *event)
{
    return listener_for(callbacks, event) != NOBODY ||
           (callbacks->span && event_is(event, MAY_END_SPANS));
}

void callbacks_take(struct callbacks *callbacks, const struct event *event)
{
    static void (*const presenters[])(struct callbacks *, const struct event *) = {
        [ALLOCATIONS] = present_allocation,
        [LIFECYCLE] = present_lifecycle,
        [COUNTERS] = present_counter,
        [EVENTS] = present_event,
        [LOSSES] = present_loss,
    };
    if (event_is(event, FINDING) || event->kind == EVENT_LIVE_SAMPLE)
        return;
    bool allocates = event_is(event, ALLOCATES);
    struct step step = {.event = event, .flags = STEP_SHOWN | (allocates ? STEP_ALLOCATION : 0)};
    spans_take(callbacks->spans, &step, 1);
    enum audience audience = listener_for(callbacks, event);
    if (audience != NOBODY)
        presenters[audience](callbacks, event);
}
