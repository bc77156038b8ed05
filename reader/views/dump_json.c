#include "reader/views/dump.h"
#include "reader/views/processes.h"
#include "reader/views/user_events.h"

static void write_heap_call(struct json *json, const struct step *step)
{
    const struct event *event = step->event;
    json_string(json, "call", trace_call_name(event->call));
    json_address(json, "address", event->block.address);
    if (event->kind == EVENT_FREE)
        json_unsigned_or_null(json, "size", step->flags & STEP_MATCHED, step->released.size);
    else
        json_unsigned(json, "size", event->block.size);
    if (event->kind == EVENT_REALLOC) {
        json_address(json, "old_address", event->block.old_address);
        json_unsigned_or_null(json, "old_size", step->flags & STEP_MATCHED, step->released.size);
    }
    if (step->flags & STEP_ADDS_ESTIMATE)
        json_unsigned(json, "estimated_bytes", step->added.bytes);
    if (step->flags & STEP_UNMATCHED)
        json_bool(json, "unmatched", true);
    if (step->flags & STEP_INHERITED)
        json_bool(json, "inherited", true);
}

static void write_mapping(struct json *json, const struct event *event)
{
    json_string(json, "call", trace_call_name(event->call));
    json_address(json, "address", event->mapping.address);
    json_unsigned(json, "size", event->mapping.size);
    if (event->kind == EVENT_MAP)
        json_bool(json, "anonymous", event->flags & EVENT_ANONYMOUS);
}

static void write_module(struct json *json, const struct trace *trace, const struct event *event)
{
    const struct module *module = trace_module(trace, (uint32_t)event->module.id);
    json_string(json, "module", module->path);
    json_string(json, "build_id", module->build_id);
    json_address(json, "address", event->module.address);
    json_unsigned(json, "length", event->module.size);
}

static void write_thread_start(struct json *json, const struct dump *dump,
                               const struct thread *thread)
{
    const struct trace *trace = stream_trace(dump->stream);
    if (thread->creator == NO_ID)
        json_null(json, "creator_tid");
    else
        json_signed(json, "creator_tid", trace_thread(trace, thread->creator)->tid);
    g_autofree char *routine = thread_start_routine(trace, dump->symbols, thread);
    json_string(json, "start_routine", routine);
}

static void write_details(struct json *json, const struct dump *dump, const struct step *step)
{
    const struct trace *trace = stream_trace(dump->stream);
    const struct event *event = step->event;
    const struct process *process = trace_process(trace, event->process);
    switch ((enum event_kind)event->kind) {
    case EVENT_ALLOC:
    case EVENT_FREE:
    case EVENT_REALLOC:
        write_heap_call(json, step);
        break;
    case EVENT_MAP:
    case EVENT_UNMAP:
        write_mapping(json, event);
        break;
    case EVENT_RSS:
        json_unsigned(json, "bytes", event->rss.bytes);
        break;
    case EVENT_THREAD_START:
        write_thread_start(json, dump, trace_thread(trace, event->thread));
        break;
    case EVENT_THREAD_NAME:
        json_string(json, "name", trace_string(trace, (uint32_t)event->name.string));
        break;
    case EVENT_PROCESS_START:
        json_process_start(json, process);
        break;
    case EVENT_FORK:
        json_string(json, "call", trace_call_name(event->call));
        json_unsigned_or_null(json, "child_pid", event->fork.child_pid, event->fork.child_pid);
        break;
    case EVENT_EXEC:
        json_string(json, "path", process->exec_target);
        break;
    case EVENT_PROCESS_EXIT:
        json_process_end(json, process);
        break;
    case EVENT_MODULE_LOAD:
    case EVENT_MODULE_UNLOAD:
        write_module(json, trace, event);
        break;
    case EVENT_MODE:
        json_string(json, "mode", trace_mode_name((unsigned)event->mode.mode));
        break;
    case EVENT_LOST:
        json_unsigned_or_null(json, "count", event->lost.count, event->lost.count);
        if (event->lost.words)
            json_unsigned(json, "words", event->lost.words);
        break;
    case EVENT_THREAD_EXIT:
        break;
    default:
        json_user_event(json, trace, event);
    }
}

static void write_wall_time(struct json *json, struct dump *dump, uint64_t time_ns)
{
    int64_t wall_ns = trace_wall_ns(stream_trace(dump->stream), time_ns);
    json_signed(json, "wall_time_ns", wall_ns);
    json_key(json, "wall_time");
    output_char(dump->out, '"');
    print_wall_time(dump->out, &dump->wall_clock, wall_ns);
    output_char(dump->out, '"');
}

static void write_event(struct dump *dump, const struct step *step)
{
    const struct trace *trace = stream_trace(dump->stream);
    const struct event *event = step->event;
    struct json json = {.out = dump->out};
    json_open(&json, NULL, '{');
    json_unsigned(&json, "time_ns", event->time_ns);
    if (dump->time == DUMP_TIME_WALL)
        write_wall_time(&json, dump, event->time_ns);
    json_signed(&json, "pid", trace_process(trace, event->process)->pid);
    json_signed(&json, "tid", trace_thread(trace, event->thread)->tid);
    json_string(&json, "event", event_kind_name(event->kind));
    write_details(&json, dump, step);
    if (event->flags & EVENT_TIMED)
        json_unsigned(&json, "duration_ns", event->duration_ns);
    if (dump->stacks && (event->stack != NO_STACK || step->flags & STEP_ALLOCATION))
        json_stack(dump->stacks, &json, event->stack);
    json_close(&json, '}');
    json_end_line(&json);
}

void dump_as_json(void *state, const struct step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (steps[i].flags & STEP_SHOWN)
            write_event(state, &steps[i]);
}
