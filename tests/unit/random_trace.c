#include "tests/unit/random_trace.h"

#include <inttypes.h>

#include "reader/model/payload.h"

static uint32_t below(GRand *random, uint32_t limit)
{
    return g_rand_int(random) % limit;
}

/* Of any magnitude, the extremes included. */
static uint64_t any_number(GRand *random)
{
    uint64_t bits = (uint64_t)g_rand_int(random) << 32;
    bits |= g_rand_int(random);
    return below(random, 16) ? bits >> below(random, 64) : -(uint64_t)below(random, 3);
}

static const char *any_text(struct trace *trace, GRand *random)
{
    static const char *const starts[] = {"", "plain", "two\nlines", "\xff\xfe", "\"quoted\" é"};
    const char *start = starts[below(random, G_N_ELEMENTS(starts))];
    g_autofree char *text = g_strdup_printf("%s%.0u", start, below(random, 20));
    return trace_keep_string(trace, text);
}

static const char *text_or_null(struct trace *trace, GRand *random)
{
    return below(random, 3) ? any_text(trace, random) : NULL;
}

static uint32_t id_or_none(GRand *random, uint32_t count)
{
    return count && below(random, 4) ? below(random, count) : NO_ID;
}

static void add_process(struct trace *trace, GRand *random)
{
    struct process *process = trace_add_process(trace);
    process->parent = id_or_none(random, process->id);
    process->origin = below(random, ORIGIN_COUNT);
    process->pid = (int32_t)g_rand_int(random);
    process->ppid = (int32_t)below(random, 99999);
    process->command = any_text(trace, random);
    process->executable = any_text(trace, random);
    g_strfreev(process->argv);
    process->argv = g_strsplit("prog,,an argument,\xff", ",", (int)below(random, 5));
    process->start_ns = any_number(random);
    process->start_mode = below(random, MODE_COUNT);
    process->clock = below(random, TRACE_CLOCK_COUNT);
    process->timed = below(random, 2);
    process->clock_cost_ns = below(random, 100);
    process->sample_bytes = g_rand_int(random);
    process->joined = below(random, 2);
    process->untraced = text_or_null(trace, random);
}

static void add_thread(struct trace *trace, GRand *random)
{
    struct thread *thread = trace_add_thread(trace, below(random, trace->processes->len), 0);
    thread->tid = (int32_t)below(random, 99999);
    thread->creator = id_or_none(random, thread->id);
    thread->start_routine = id_or_none(random, trace->frames->len);
    thread->name = any_text(trace, random);
}

static void add_module(struct trace *trace, GRand *random)
{
    struct module module = {.path = any_text(trace, random)};
    module.build_id = below(random, 2) ? "00ff17" : NULL;
    module.file_size = any_number(random);
    module.file_mtime_ns = any_number(random);
    trace_intern_module(trace, &module);
}

static void add_stack(struct trace *trace, GRand *random)
{
    enum frame_kind kind = below(random, FRAME_KIND_COUNT);
    uint32_t module = id_or_none(random, trace->modules->len);
    if (!trace->frames->len || !below(random, 4))
        trace_intern_frame(trace, kind, module, any_number(random));
    uint32_t caller = below(random, trace->stacks.count);
    call_tree_child(&trace->stacks, caller, below(random, trace->frames->len));
}

static void add_remark(struct trace *trace, GRand *random, uint64_t time_ns)
{
    struct untraced_program program = {.pid = (int32_t)below(random, 999)};
    program.parent = id_or_none(random, trace->processes->len);
    program.command = text_or_null(trace, random);
    program.reason = any_text(trace, random);
    g_array_append_val(trace->untraced, program);
    trace_note(trace, "note %s", any_text(trace, random));
    trace_anchor_wall_time(trace, time_ns, (int64_t)any_number(random));
}

static void grow_tables(struct trace *trace, GRand *random, uint64_t time_ns)
{
    if (!trace->processes->len || !below(random, 400))
        add_process(trace, random);
    if (!trace->threads->len || !below(random, 100))
        add_thread(trace, random);
    if (!trace->modules->len || !below(random, 200))
        add_module(trace, random);
    if (!below(random, 8))
        add_stack(trace, random);
    if (!below(random, 300))
        add_remark(trace, random, time_ns);
}

/* Often one that an earlier event had, near or far, or the one after it. */
static uint64_t likely_address(GRand *random, const GArray *events)
{
    if (!events->len || !below(random, 20))
        return any_number(random);
    uint32_t reach = 1U << below(random, 10);
    const struct event *earlier = &g_array_index(
        events, struct event, events->len - 1 - below(random, MIN(reach, events->len)));
    return earlier->block.address + (below(random, 3) ? 0 : 32);
}

static void fill_allocator_call(struct event *event, GRand *random, const GArray *events)
{
    event->block.address = likely_address(random, events);
    if (event->kind == EVENT_FREE && below(random, 50))
        event->stack = NO_STACK;
    else
        event->block.size = below(random, 10) ? 8U << below(random, 3) : any_number(random);
    if (event->kind == EVENT_REALLOC)
        event->block.old_address = likely_address(random, events);
}

void keep_payload(struct event *event)
{
    static GPtrArray *kept;
    if (!event_is_user_event(event) || !event->payload)
        return;
    if (!kept)
        kept = g_ptr_array_new();
    g_ptr_array_add(kept, payload_copy(event->payload));
    event->payload = g_ptr_array_index(kept, kept->len - 1);
}

static uint32_t any_name(struct trace *trace, GRand *random)
{
    struct field fields[] = {{any_text(trace, random), below(random, FIELD_TYPE_COUNT)},
                             {"second", FIELD_STRING}};
    struct name name = {.text = any_text(trace, random), .fields = fields};
    name.category = below(random, CATEGORY_COUNT);
    name.field_count = below(random, 3);
    return trace_intern_name(trace, &name);
}

static void fill_user_event(struct event *event, GRand *random, struct trace *trace)
{
    const char *text = any_text(trace, random);
    g_autofree struct payload *payload =
        payload_new(below(random, 2) ? any_name(trace, random) : NO_ID, text, strlen(text));
    payload->has_clock = below(random, 2);
    payload->clock_ns = payload->has_clock ? any_number(random) : 0;
    event->name_id = event_has_name(event) ? any_name(trace, random) : 0;
    event->payload = below(random, 3) ? payload : NULL;
    keep_payload(event);
}

static void fill_rare_event(struct event *event, GRand *random, struct trace *trace)
{
    for (size_t i = 0; i < G_N_ELEMENTS(event->words); i++)
        event->words[i] = any_number(random);
    if (event->kind == EVENT_MODULE_LOAD || event->kind == EVENT_MODULE_UNLOAD)
        event->module.id = below(random, trace->modules->len);
    if (event_is_user_event(event))
        fill_user_event(event, random, trace);
    if (event->kind == EVENT_MODE)
        event->mode.mode = below(random, MODE_COUNT);
    if (event_is(event, NAMES_STRING))
        event->name.string = trace_intern_string(trace, any_text(trace, random));
    if (event->kind == EVENT_THREAD_NAME) {
        const char *name = trace_thread(trace, event->thread)->name = any_text(trace, random);
        event->name.string = trace_intern_string(trace, name);
    }
}

void random_trace_grow(struct trace *trace, GArray *events, GRand *random, unsigned count)
{
    while (count--) {
        struct event last = {0};
        if (events->len)
            last = g_array_index(events, struct event, events->len - 1);
        grow_tables(trace, random, last.time_ns);

        struct event event = {0};
        event.time_ns = last.time_ns + below(random, 1U << below(random, 20));
        event.thread = below(random, 20) ? last.thread : below(random, trace->threads->len);
        event.process = trace_thread(trace, event.thread)->process;
        event.kind = below(random, below(random, 10) ? EVENT_REALLOC + 1 : EVENT_KIND_COUNT);
        event.call = below(random, 10) ? CALL_MALLOC : below(random, CALL_COUNT);
        event.flags = below(random, 10) ? 0 : below(random, 4);
        if (!below(random, 30))
            event.flags |= below(random, MAX_SAMPLE_LEVEL + 1) << EVENT_SAMPLE_SHIFT;
        if (event.flags & EVENT_TIMED)
            event.duration_ns = (uint32_t)any_number(random);
        uint32_t stacks = below(random, 3) ? MIN(trace->stacks.count, 3) : trace->stacks.count;
        event.stack = below(random, stacks);
        if (event.kind <= EVENT_REALLOC)
            fill_allocator_call(&event, random, events);
        else
            fill_rare_event(&event, random, trace);
        g_array_append_val(events, event);
    }
}

static struct symbol *any_symbol(struct trace *trace, GRand *random)
{
    uint32_t count = 1 + below(random, 3);
    struct symbol *symbol = g_malloc(sizeof *symbol + count * sizeof *symbol->locations);
    symbol->function_offset = any_number(random);
    symbol->count = count;
    for (uint32_t i = 0; i < count; i++) {
        symbol->locations[i].function = text_or_null(trace, random);
        symbol->locations[i].file = text_or_null(trace, random);
        symbol->locations[i].line = below(random, 5000);
    }
    return symbol;
}

void random_trace_finish(struct trace *trace, GRand *random)
{
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        struct process *process = trace_process(trace, id);
        process->end = below(random, END_COUNT);
        process->end_ns = any_number(random);
        process->exit_status = (int32_t)below(random, 100) - 1;
        process->exec_target = text_or_null(trace, random);
        process->damaged = below(random, 2);
        process->loss_is_explained = below(random, 2);
        uint64_t *totals = (uint64_t *)&process->totals;
        for (size_t i = 0; i < sizeof process->totals / sizeof *totals; i++)
            totals[i] = any_number(random);
    }
    trace_thread(trace, 0)->creator = trace->threads->len - 1;
    for (uint32_t id = 0; id < trace->frames->len; id++)
        if (below(random, 10))
            trace_frame(trace, id)->symbol = any_symbol(trace, random);
}

static void add_texts(GString *out, const char *first, const char *second)
{
    g_string_append_printf(out, " <%s> <%s>", first ? first : "none", second ? second : "none");
}

/* Leaves out zeros at the end, so that a new field does not change the text of an old file. */
static void add_numbers(GString *out, const uint64_t *numbers, size_t count)
{
    while (count && !numbers[count - 1])
        count--;
    g_string_append_c(out, '\n');
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(out, " %" PRIx64, numbers[i]);
}

#define ADD_NUMBERS(out, ...) \
    add_numbers(out, (uint64_t[]){__VA_ARGS__}, sizeof(uint64_t[]){__VA_ARGS__} / sizeof(uint64_t))

static void describe_process(GString *out, const struct process *process)
{
    const struct process_totals *totals = &process->totals;
    ADD_NUMBERS(out, process->parent, process->origin, process->pid, process->ppid,
                process->start_ns, process->start_mode, process->clock, process->timed,
                process->clock_cost_ns, process->end, process->end_ns, process->exit_status,
                process->damaged, process->loss_is_explained, process->sample_bytes,
                process->joined);
    add_numbers(out, (const uint64_t *)totals, sizeof *totals / sizeof(uint64_t));
    add_texts(out, process->command, process->executable);
    add_texts(out, process->untraced, process->exec_target);
    for (char **argument = process->argv; *argument; argument++)
        add_texts(out, *argument, NULL);
}

static void describe_frame(GString *out, const struct frame *frame)
{
    ADD_NUMBERS(out, frame->kind, frame->module, frame->offset);
    for (uint32_t i = 0; frame->symbol && i < frame->symbol->count; i++) {
        const struct location *location = &frame->symbol->locations[i];
        ADD_NUMBERS(out, frame->symbol->function_offset, location->line);
        add_texts(out, location->function, location->file);
    }
}

static void describe_name(GString *out, const struct name *name)
{
    ADD_NUMBERS(out, name->category);
    add_texts(out, name->text, NULL);
    for (uint32_t i = 0; i < name->field_count; i++) {
        ADD_NUMBERS(out, name->fields[i].type);
        add_texts(out, name->fields[i].name, NULL);
    }
}

char *describe_tables(const struct trace *trace)
{
    GString *out = g_string_new(NULL);
    for (uint32_t id = 0; id < trace->processes->len; id++)
        describe_process(out, trace_process(trace, id));
    for (uint32_t id = 0; id < trace->threads->len; id++) {
        const struct thread *thread = trace_thread(trace, id);
        ADD_NUMBERS(out, thread->process, thread->tid, thread->creator, thread->start_routine);
        add_texts(out, thread->name, NULL);
    }
    for (uint32_t id = 0; id < trace->modules->len; id++) {
        const struct module *module = trace_module(trace, id);
        ADD_NUMBERS(out, module->file_size, module->file_mtime_ns);
        add_texts(out, module->path, module->build_id);
    }
    for (uint32_t id = 0; id < trace->frames->len; id++)
        describe_frame(out, trace_frame(trace, id));
    for (uint32_t id = 0; id < trace->stacks.count; id++)
        ADD_NUMBERS(out, trace_stack(trace, id).caller, trace_stack(trace, id).frame);
    for (uint32_t i = 0; i < trace->wall_anchors->len; i++) {
        struct wall_anchor anchor = g_array_index(trace->wall_anchors, struct wall_anchor, i);
        ADD_NUMBERS(out, anchor.time_ns, anchor.offset_ns);
    }
    for (uint32_t i = 0; i < trace->untraced->len; i++) {
        struct untraced_program program =
            g_array_index(trace->untraced, struct untraced_program, i);
        ADD_NUMBERS(out, program.pid, program.parent);
        add_texts(out, program.command, program.reason);
    }
    for (uint32_t i = 0; i < trace->notes->len; i++)
        add_texts(out, g_ptr_array_index(trace->notes, i), NULL);
    for (uint32_t id = 0; id < trace->names->len; id++)
        describe_name(out, trace_name(trace, id));
    ADD_NUMBERS(out, trace->damaged);
    return g_string_free(out, false);
}

char *describe_event(const struct trace *trace, const struct event *event)
{
    GString *out = g_string_new(NULL);
    bool named = event_is(event, NAMES_STRING);
    ADD_NUMBERS(out, event->time_ns, event->process, event->thread, event->stack,
                event->duration_ns, event->kind, event->call, event->flags,
                named ? 0 : event->words[0], event->words[1],
                event_is_user_event(event) ? event->name_id : event->words[2]);
    const struct payload *payload = event_is_user_event(event) ? event->payload : NULL;
    if (payload) {
        ADD_NUMBERS(out, payload->type, payload->size, payload->has_clock, payload->clock_ns);
        add_texts(out, (const char *)payload->bytes, NULL);
    }
    if (named)
        add_texts(out, trace_string(trace, (uint32_t)event->name.string), NULL);
    return g_string_free(out, false);
}
