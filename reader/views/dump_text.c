#include <inttypes.h>

#include "reader/base/text.h"
#include "reader/base/units.h"
#include "reader/views/dump.h"
#include "reader/views/processes.h"
#include "reader/views/user_events.h"

enum { EVENT_NAME_WIDTH = 7 };

static void print_time(struct dump *dump, uint64_t time_ns)
{
    struct output *out = dump->out;
    if (dump->time == DUMP_TIME_WALL) {
        print_wall_time(out, &dump->wall_clock, trace_wall_ns(stream_trace(dump->stream), time_ns));
        return;
    }
    if (dump->time == DUMP_TIME_ELAPSED)
        time_ns -= stream_times(dump->stream).start_ns;
    uint64_t seconds = time_ns / SECOND_NS;
    output_spaces(out, (size_t)(seconds < 10) + (seconds < 100) + (seconds < 1000));
    output_unsigned(out, seconds);
    output_char(out, '.');
    output_zero_padded(out, time_ns % SECOND_NS, 9);
}

static void print_range(struct output *out, uint64_t address, uint64_t size)
{
    output_hex(out, address);
    output_char(out, ' ');
    output_unsigned(out, size);
    output_text(out, " B");
}

static void print_released(struct output *out, const struct step *step, uint64_t address)
{
    if (step->flags & STEP_MATCHED) {
        print_range(out, address, step->released.size);
        return;
    }
    output_hex(out, address);
    if (step->flags & STEP_UNMATCHED)
        output_styled(out, STYLE_WARNING, " (unmatched)");
    else if (step->flags & STEP_INHERITED)
        output_text(out, " (inherited)");
}

static void print_memory_call(struct output *out, const struct step *step)
{
    const struct event *event = step->event;
    if (event->kind == EVENT_FREE)
        print_released(out, step, event->block.address);
    else if (event->kind == EVENT_MAP || event->kind == EVENT_UNMAP)
        print_range(out, event->mapping.address, event->mapping.size);
    else
        print_range(out, event->block.address, event->block.size);

    if (event->kind == EVENT_REALLOC) {
        output_text(out, " from ");
        print_released(out, step, event->block.old_address);
    }
    if (event->kind == EVENT_MAP && !(event->flags & EVENT_ANONYMOUS))
        output_text(out, " of a file");
    output_text(out, " by ");
    output_text(out, trace_call_name(event->call));
}

static void print_thread_start(const struct dump *dump, const struct thread *thread)
{
    const struct trace *trace = stream_trace(dump->stream);
    g_autofree char *routine = thread_start_routine(trace, dump->symbols, thread);
    if (routine) {
        output_char(dump->out, ' ');
        output_safe(dump->out, routine);
    }
    if (thread->creator != NO_ID)
        output_printf(dump->out, " (created by thread %d)",
                      trace_thread(trace, thread->creator)->tid);
}

static void print_process_start(struct output *out, const struct process *process)
{
    g_autofree char *line = text_command_line(process->argv);
    output_printf(out, "%s (%s %d)", line,
                  process->origin == ORIGIN_FORK ? "forked from" : "child of", process->ppid);
}

static void print_loss(struct output *out, const struct event *event)
{
    if (event->lost.count)
        output_printf(out, "%" PRIu64 " event%s", event->lost.count, plural(event->lost.count));
    else
        output_text(out, "an unknown number of events");
    if (event->lost.words)
        output_printf(out, ", in %" PRIu64 " words of the ring", event->lost.words);
}

static void print_details(const struct dump *dump, const struct step *step)
{
    struct output *out = dump->out;
    const struct trace *trace = stream_trace(dump->stream);
    const struct event *event = step->event;
    const struct process *process = trace_process(trace, event->process);
    switch ((enum event_kind)event->kind) {
    case EVENT_ALLOC:
    case EVENT_FREE:
    case EVENT_REALLOC:
    case EVENT_MAP:
    case EVENT_UNMAP:
        print_memory_call(out, step);
        break;
    case EVENT_RSS:
        output_text(out, format_bytes(event->rss.bytes).text);
        break;
    case EVENT_THREAD_START:
        print_thread_start(dump, trace_thread(trace, event->thread));
        break;
    case EVENT_THREAD_NAME:
        output_safe(out, trace_string(trace, (uint32_t)event->name.string));
        break;
    case EVENT_PROCESS_START:
        print_process_start(out, process);
        break;
    case EVENT_FORK:
        if (event->fork.child_pid)
            output_printf(out, "pid %" PRIu64 " ", event->fork.child_pid);
        output_printf(out, "by %s", trace_call_name(event->call));
        break;
    case EVENT_EXEC:
        output_safe(out, process->exec_target ? process->exec_target : "");
        break;
    case EVENT_PROCESS_EXIT:
        print_process_end(out, process);
        break;
    case EVENT_MODULE_LOAD:
    case EVENT_MODULE_UNLOAD:
        output_hex(out, event->module.address);
        output_char(out, ' ');
        output_safe(out, trace_module(trace, (uint32_t)event->module.id)->path);
        break;
    case EVENT_MODE:
        output_text(out, trace_mode_name((unsigned)event->mode.mode));
        break;
    case EVENT_LOST:
        print_loss(out, event);
        break;
    case EVENT_THREAD_EXIT:
        break;
    default:
        print_user_event(out, trace, event);
    }
}

static void print_event(struct dump *dump, const struct step *step)
{
    struct output *out = dump->out;
    const struct trace *trace = stream_trace(dump->stream);
    const struct event *event = step->event;
    output_style(out, STYLE_FAINT);
    print_time(dump, event->time_ns);
    output_char(out, ' ');
    output_signed(out, trace_process(trace, event->process)->pid);
    output_char(out, '/');
    output_signed(out, trace_thread(trace, event->thread)->tid);
    output_style(out, STYLE_PLAIN);

    const char *name = event_kind_name(event->kind);
    output_char(out, ' ');
    output_styled(out, event->kind == EVENT_LOST ? STYLE_WARNING : STYLE_STRONG, name);
    if (event->kind != EVENT_THREAD_START && event->kind != EVENT_THREAD_EXIT)
        output_spaces(out, 1 + EVENT_NAME_WIDTH - MIN(strlen(name), EVENT_NAME_WIDTH));
    print_details(dump, step);
    if (event->flags & EVENT_TIMED)
        output_printf(out, " in %" PRIu32 " ns", event->duration_ns);
    output_char(out, '\n');
    if (dump->stacks)
        print_stack(dump->stacks, out, event->stack);
}

void dump_as_text(void *state, const struct step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (steps[i].flags & STEP_SHOWN)
            print_event(state, &steps[i]);
}
