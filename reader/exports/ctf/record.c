#include "reader/exports/ctf/record.h"

#include <string.h>

void ctf_append_number(GString *bytes, uint64_t number, unsigned size)
{
    uint64_t little_endian = GUINT64_TO_LE(number);
    g_string_append_len(bytes, (const char *)&little_endian, size);
}

static void add_sized(struct ctf_record *record, const char *name, enum ctf_type type,
                      uint64_t bits, unsigned size)
{
    record->shape.fields[record->shape.count++] = (struct ctf_field){name, type, size};
    ctf_append_number(record->bytes, bits, size);
}

static unsigned size_for(uint64_t number)
{
    unsigned size = 2;
    while (size < sizeof number && number >> 8 * size)
        size += 2;
    return size;
}

static void add_number(struct ctf_record *record, const char *name, uint64_t number)
{
    add_sized(record, name, CTF_UNSIGNED, number, size_for(number));
}

static void add_signed(struct ctf_record *record, const char *name, int64_t number)
{
    uint64_t magnitude = (uint64_t)(number < 0 ? ~number : number);
    add_sized(record, name, CTF_SIGNED, (uint64_t)number, size_for(magnitude << 1));
}

static void add_address(struct ctf_record *record, const char *name, uint64_t address)
{
    add_sized(record, name, CTF_ADDRESS, address, size_for(address));
}

/* NULL adds nothing. */
static void add_text(struct ctf_record *record, const char *name, const char *raw)
{
    if (!raw)
        return;
    g_autofree char *text = g_utf8_make_valid(raw, -1);
    add_sized(record, name, CTF_STRING, 0, 0);
    g_string_append_len(record->bytes, text, (gssize)strlen(text) + 1);
}

static void add_hex(struct ctf_record *record, const char *name, const uint8_t *bytes, size_t size)
{
    g_autofree char *hex = bytes_as_hex(bytes, size);
    add_text(record, name, hex);
}

static void add_call(struct ctf_record *record, const struct event *event)
{
    add_sized(record, "call", CTF_CALL, event->call, 1);
}

static void add_heap_call(struct ctf_record *record, const struct step *step)
{
    const struct event *event = step->event;
    add_call(record, event);
    add_address(record, "address", event->block.address);
    if (event->kind != EVENT_FREE)
        add_number(record, "size", event->block.size);
    if (event->kind == EVENT_REALLOC)
        add_address(record, "old_address", event->block.old_address);
    if (step->flags & STEP_MATCHED)
        add_number(record, event->kind == EVENT_FREE ? "size" : "old_size", step->released.size);
    if (step->flags & STEP_ADDS_ESTIMATE)
        add_number(record, "estimated_bytes", step->added.bytes);
    if (step->flags & (STEP_UNMATCHED | STEP_INHERITED))
        add_number(record, step->flags & STEP_UNMATCHED ? "unmatched" : "inherited", true);
}

static void add_mapping(struct ctf_record *record, const struct event *event)
{
    add_call(record, event);
    add_address(record, "address", event->mapping.address);
    add_number(record, "size", event->mapping.size);
    if (event->kind == EVENT_MAP)
        add_number(record, "anonymous", (event->flags & EVENT_ANONYMOUS) != 0);
}

static void add_module(struct ctf_record *record, const struct trace *trace,
                       const struct event *event)
{
    const struct module *module = trace_module(trace, (uint32_t)event->module.id);
    add_text(record, "module", module->path);
    add_text(record, "build_id", module->build_id);
    add_address(record, "address", event->module.address);
    add_number(record, "length", event->module.size);
}

static void add_loss(struct ctf_record *record, const struct event *event)
{
    if (event->lost.count)
        add_number(record, "count", event->lost.count);
    if (event->lost.words)
        add_number(record, "words", event->lost.words);
}

static void add_process_event(struct ctf_record *record, const struct process *process,
                              const struct event *event)
{
    if (event->kind == EVENT_PROCESS_START) {
        add_signed(record, "ppid", process->ppid);
        add_text(record, "command", process->command);
        add_text(record, "executable", process->executable);
        add_text(record, "mode", trace_mode_name(process->start_mode));
    } else if (event->kind == EVENT_FORK) {
        add_call(record, event);
        if (event->fork.child_pid)
            add_number(record, "child_pid", event->fork.child_pid);
    } else if (event->kind == EVENT_EXEC) {
        add_text(record, "path", process->exec_target);
    } else if (event->kind == EVENT_PROCESS_EXIT) {
        add_text(record, "end", process_end_name(process->end));
        if (process->end == END_SIGNAL)
            add_signed(record, "signal", process->exit_status);
        else if (process->end == END_EXIT && process->exit_status >= 0)
            add_signed(record, "exit_status", process->exit_status);
    }
}

static void add_name(struct ctf_record *record, const struct trace *trace,
                     const struct event *event)
{
    const char *key = event_is_of_named_heap(event) ? "heap" : "name";
    if (event->kind == EVENT_TASK_CREATE)
        key = "kind";
    if (event->name_id < CTF_MOST_NAMES)
        add_sized(record, key, CTF_NAME, event->name_id, 2);
    else
        add_text(record, key, trace_name(trace, event->name_id)->text);
}

/* Numbers keep their whole size here, or the shapes of one type would be countless. */
static void add_fields(struct ctf_record *record, const struct trace *trace,
                       const struct payload *payload)
{
    static const enum ctf_type types[] = {
        [FIELD_INT] = CTF_SIGNED, [FIELD_UINT] = CTF_UNSIGNED, [FIELD_DOUBLE] = CTF_DOUBLE};
    struct field_walk walk = fields_of(trace, payload);
    for (struct field_value value; next_field(&walk, &value);) {
        if (value.type == FIELD_STRING)
            add_text(record, value.name, value.string);
        else if (value.type == FIELD_BYTES)
            add_hex(record, value.name, value.bytes, value.size);
        else
            add_sized(record, value.name, types[value.type], value.natural, sizeof value.natural);
    }
}

static void add_payload(struct ctf_record *record, const struct trace *trace,
                        const struct event *event)
{
    const struct span_context *context =
        event->kind == EVENT_SPAN_CONTEXT ? payload_context(event->payload) : NULL;
    if (event_text_role(event))
        add_text(record, event_text_role(event), payload_text(event->payload));
    if (context) {
        add_hex(record, "trace_id", context->trace_id, sizeof context->trace_id);
        add_hex(record, "span_id", context->span_id, sizeof context->span_id);
        if (span_context_has_parent(context))
            add_hex(record, "parent_id", context->parent_id, sizeof context->parent_id);
        add_number(record, "trace_flags", context->flags);
    }
    if (event->payload && event->payload->has_clock)
        add_number(record, "clock_ns", event->payload->clock_ns);
    add_fields(record, trace, event->payload);
}

static void add_user_event(struct ctf_record *record, const struct trace *trace,
                           const struct event *event)
{
    if (event_has_name(event))
        add_name(record, trace, event);
    if (event->kind == EVENT_COUNTER)
        add_signed(record, "value", event->counter.value);
    if (event->kind == EVENT_COUNTER && event->flags & EVENT_ADDED)
        add_signed(record, "added", event->counter.added);
    if (event->kind == EVENT_HEAP_ALLOC || event->kind == EVENT_HEAP_FREE)
        add_address(record, "address", event->block.address);
    if (event->kind == EVENT_HEAP_ALLOC)
        add_number(record, "size", event->block.size);
    if (event_is_of_task(event))
        add_number(record, "task", event->task.id);
    if (task_event_role(event))
        add_number(record, task_event_role(event), event->task.other);
    add_payload(record, trace, event);
}

void ctf_record_fill(struct ctf_record *record, const struct trace *trace, const struct step *step)
{
    const struct event *event = step->event;
    const struct thread *thread = trace_thread(trace, event->thread);
    record->shape.kind = event->kind;
    record->shape.count = 0;
    g_string_truncate(record->bytes, 0);

    if (event_is_heap_call(event))
        add_heap_call(record, step);
    else if (event_is_user_event(event))
        add_user_event(record, trace, event);
    else if (event->kind == EVENT_MAP || event->kind == EVENT_UNMAP)
        add_mapping(record, event);
    else if (event->kind == EVENT_RSS)
        add_number(record, "bytes", event->rss.bytes);
    else if (event->kind == EVENT_THREAD_START && thread->creator != NO_ID)
        add_signed(record, "creator_tid", trace_thread(trace, thread->creator)->tid);
    else if (event->kind == EVENT_THREAD_NAME)
        add_text(record, "name", trace_string(trace, (uint32_t)event->name.string));
    else if (event->kind == EVENT_MODULE_LOAD || event->kind == EVENT_MODULE_UNLOAD)
        add_module(record, trace, event);
    else if (event->kind == EVENT_MODE)
        add_text(record, "mode", trace_mode_name((unsigned)event->mode.mode));
    else if (event->kind == EVENT_LOST)
        add_loss(record, event);
    else
        add_process_event(record, trace_process(trace, event->process), event);
    if (event->flags & EVENT_TIMED)
        add_number(record, "duration_ns", event->duration_ns);
}
