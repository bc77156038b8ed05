#include "tests/fuzz/source_check.h"

#include <stdlib.h>

#include "reader/model/payload.h"

enum { BATCH = 256, MOST_EVENTS = 1 << 20 };

void require(bool condition)
{
    if (!condition)
        abort();
}

static bool is_id_or_none(uint32_t id, uint32_t count)
{
    return id == NO_ID || id < count;
}

/* What reader/model/source.h promises. */
static void check_event(const struct trace *trace, const struct event *event, uint64_t last_ns)
{
    require(event->time_ns >= last_ns);
    require(event->kind < EVENT_KIND_COUNT && event->call < CALL_COUNT);
    require(event->thread < trace->threads->len && event->stack < trace->stacks.count);
    require(event->process == trace_thread(trace, event->thread)->process);
    if (event_has_name(event))
        require(event->name_id < trace->names->len);
    struct field_walk walk = fields_of(trace, event_is_user_event(event) ? event->payload : NULL);
    for (struct field_value value; next_field(&walk, &value);)
        require(value.name && value.size <= event->payload->size);
    if (event->kind == EVENT_THREAD_NAME)
        require(event->name.string < trace->strings->len);
    if (event->kind == EVENT_MODULE_LOAD || event->kind == EVENT_MODULE_UNLOAD)
        require(event->module.id < trace->modules->len);
}

static void check_tables(const struct trace *trace)
{
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        const struct process *process = trace_process(trace, id);
        require(is_id_or_none(process->parent, id) && process->command && process->argv);
        require(process->end < END_COUNT && process->origin < ORIGIN_COUNT);
    }
    for (uint32_t id = 0; id < trace->threads->len; id++) {
        const struct thread *thread = trace_thread(trace, id);
        require(thread->process < trace->processes->len && thread->name);
        require(is_id_or_none(thread->creator, trace->threads->len));
        require(is_id_or_none(thread->start_routine, trace->frames->len));
    }
    for (uint32_t id = 0; id < trace->frames->len; id++) {
        const struct frame *frame = trace_frame(trace, id);
        require(is_id_or_none(frame->module, trace->modules->len));
        require(!frame->symbol || frame->symbol->count);
    }
    for (uint32_t id = 1; id < trace->stacks.count; id++)
        require(trace_stack(trace, id).caller < id &&
                trace_stack(trace, id).frame < trace->frames->len);
}

void read_and_check(struct source *source, event_taker *take, void *context)
{
    uint64_t last_ns = 0;
    for (size_t total = 0; !source->ended && total < MOST_EVENTS;) {
        struct event events[BATCH];
        size_t count = source->operations->read(source, events, BATCH);
        for (size_t i = 0; i < count; last_ns = events[i++].time_ns)
            check_event(source->trace, &events[i], last_ns);
        if (take)
            take(context, events, count);
        total += count;
    }
    check_tables(source->trace);
}
