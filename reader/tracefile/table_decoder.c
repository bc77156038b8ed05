#include "reader/tracefile/table_decoder.h"

#include <string.h>

#include "reader/tracefile/record.h"
#include "reader/tracefile/stack_table.h"
#include "reader/tracefile/stored_jumps.h"

struct table_decoder {
    struct trace *trace;
    struct file_ids ids;
    GHashTable *symbols; /* struct symbol, by the file's id of a frame still to come */
    uint32_t notes;
    struct stack_table stacks;
    struct jump_decoder *jumps;
};

/* Returns NULL, or what is wrong beyond an overrun of `fields`. */
typedef const char *record_reader(struct table_decoder *decoder, struct byte_cursor *fields);

struct table_decoder *table_decoder_new(struct owner *owner, struct trace *trace)
{
    struct table_decoder *decoder = owned_new(owner, struct table_decoder);
    decoder->trace = trace;
    struct file_ids *ids = &decoder->ids;
    GArray **all[] = {&ids->strings,   &ids->modules, &ids->frames, &ids->stacks,
                      &ids->processes, &ids->threads, &ids->names};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        *all[i] = owned_array(owner, sizeof(uint32_t));
    g_array_set_size(ids->stacks, NO_STACK + 1);
    decoder->symbols = owned_table(owner, NULL, NULL, NULL, g_free);
    decoder->stacks.nodes = owned_array(owner, sizeof(struct stored_node));
    decoder->jumps = jump_decoder_new(owner, trace, decoder->symbols);
    return decoder;
}

const struct file_ids *table_decoder_ids(const struct table_decoder *decoder)
{
    return &decoder->ids;
}

/* The trace's copy of a text, or `fallback` if the file has none. */
static const char *take_text(struct table_decoder *decoder, struct byte_cursor *fields,
                             const char *fallback)
{
    g_autofree char *text = field_take_text(fields);
    return text ? trace_keep_string(decoder->trace, text) : fallback;
}

/* A value that only a later version knows becomes `fallback`. */
static unsigned take_enum(struct byte_cursor *fields, unsigned count, unsigned fallback)
{
    uint64_t value = field_take_number(fields);
    return value < count ? (unsigned)value : fallback;
}

static const char *define(GArray *ids, uint32_t id)
{
    g_array_append_val(ids, id);
    return ids->len > MAX_ENTRIES ? "a table has more entries than the limit" : NULL;
}

static const char *read_string(struct table_decoder *decoder, struct byte_cursor *fields)
{
    g_autofree char *text = field_take_text(fields);
    return define(decoder->ids.strings, trace_intern_string(decoder->trace, text ? text : ""));
}

static const char *read_module(struct table_decoder *decoder, struct byte_cursor *fields)
{
    struct module module = {0};
    module.path = take_text(decoder, fields, "");
    module.build_id = take_text(decoder, fields, NULL);
    module.file_size = field_take_number(fields);
    module.file_mtime_ns = field_take_number(fields);
    /* Symbol look-ups make paths and URLs out of it. */
    if (module.build_id && module.build_id[strspn(module.build_id, "0123456789abcdef")])
        return "a build id is not hexadecimal";
    uint32_t id = trace_intern_module(decoder->trace, &module);
    jump_decoder_hand_over(decoder->jumps, decoder->ids.modules->len,
                           trace_module(decoder->trace, id));
    return define(decoder->ids.modules, id);
}

static const char *read_frame(struct table_decoder *decoder, struct byte_cursor *fields)
{
    enum frame_kind kind = take_enum(fields, FRAME_KIND_COUNT, FRAME_UNKNOWN);
    uint32_t module = field_take_id(fields, decoder->ids.modules);
    uint32_t id = trace_intern_frame(decoder->trace, kind, module, field_take_number(fields));

    struct frame *frame = trace_frame(decoder->trace, id);
    frame->is_openmps_own_call |= field_take_number(fields) != 0;
    void *symbol;
    if (!frame->symbol &&
        g_hash_table_steal_extended(decoder->symbols, GUINT_TO_POINTER(decoder->ids.frames->len),
                                    NULL, &symbol))
        frame->symbol = symbol;
    return define(decoder->ids.frames, id);
}

static char **take_arguments(struct byte_cursor *fields)
{
    GPtrArray *arguments = g_ptr_array_new();
    char *argument;
    do {
        argument = field_take_text(fields);
        g_ptr_array_add(arguments, argument);
    } while (argument);
    return (char **)g_ptr_array_free(arguments, false);
}

static const char *read_process(struct table_decoder *decoder, struct byte_cursor *fields)
{
    if (decoder->ids.processes->len == MAX_PROCESSES)
        return "there are more processes than the limit";
    struct process *process = trace_add_process(decoder->trace);
    process->parent = field_take_id(fields, decoder->ids.processes);
    process->origin = take_enum(fields, ORIGIN_COUNT, ORIGIN_START);
    process->pid = (int32_t)field_take_signed(fields);
    process->ppid = (int32_t)field_take_signed(fields);
    process->command = take_text(decoder, fields, "");
    process->executable = take_text(decoder, fields, "");
    g_strfreev(process->argv);
    process->argv = take_arguments(fields);
    process->start_ns = field_take_number(fields);
    process->start_mode = take_enum(fields, MODE_COUNT, MODE_PAUSED);
    process->clock = take_enum(fields, TRACE_CLOCK_COUNT, TRACE_CLOCK_MONOTONIC);
    process->timed = field_take_number(fields);
    process->clock_cost_ns = (uint32_t)field_take_number(fields);
    process->sample_bytes = (uint32_t)field_take_number(fields);
    process->joined = field_take_number(fields);
    return define(decoder->ids.processes, process->id);
}

static void take_totals(struct byte_cursor *fields, struct process_totals *totals)
{
    totals->allocations = field_take_number(fields);
    totals->frees = field_take_number(fields);
    totals->bytes_allocated = field_take_number(fields);
    for (unsigned i = 0; i < SIZE_CLASS_COUNT; i++)
        totals->size_classes[i] = field_take_number(fields);
    totals->threads = field_take_number(fields);
    totals->peak_rss_bytes = field_take_number(fields);
    totals->recorder_waits = field_take_number(fields);
    totals->recorder_wait_ns = field_take_number(fields);
    totals->missed_samples = field_take_number(fields);
}

static const char *read_process_state(struct table_decoder *decoder, struct byte_cursor *fields)
{
    uint32_t id = field_take_id(fields, decoder->ids.processes);
    if (id == NO_ID)
        return "a process is not defined";
    struct process *process = trace_process(decoder->trace, id);
    process->untraced = take_text(decoder, fields, NULL);
    process->end = take_enum(fields, END_COUNT, END_UNKNOWN);
    process->end_ns = field_take_number(fields);
    process->exit_status = (int32_t)field_take_signed(fields);
    process->exec_target = take_text(decoder, fields, NULL);
    process->damaged = field_take_number(fields);
    take_totals(fields, &process->totals);
    process->loss_is_explained = field_take_number(fields);
    process->libraries_with_heaps = take_text(decoder, fields, NULL);
    process->end_doubt_ns = field_take_number(fields);
    return NULL;
}

static const char *read_thread(struct table_decoder *decoder, struct byte_cursor *fields)
{
    GArray *threads = decoder->ids.threads;
    uint64_t file_id = field_take_number(fields);
    uint32_t process = field_take_id(fields, decoder->ids.processes);
    if (process == NO_ID || file_id > threads->len)
        return "a thread or its process is not defined";
    if (file_id >= MAX_THREADS)
        return "there are more threads than the limit";
    if (file_id == threads->len)
        define(threads, trace_add_thread(decoder->trace, process, 0)->id);

    struct thread *thread = trace_thread(decoder->trace, g_array_index(threads, uint32_t, file_id));
    thread->tid = (int32_t)field_take_signed(fields);
    thread->creator = field_take_id(fields, threads);
    thread->start_routine = field_take_id(fields, decoder->ids.frames);
    trace_name_thread(decoder->trace, thread, take_text(decoder, fields, thread->name));
    return NULL;
}

static const char *read_anchor(struct table_decoder *decoder, struct byte_cursor *fields)
{
    uint64_t time_ns = field_take_number(fields);
    trace_anchor_wall_time(decoder->trace, time_ns, field_take_signed(fields));
    return NULL;
}

static const char *read_untraced(struct table_decoder *decoder, struct byte_cursor *fields)
{
    struct untraced_program program;
    program.pid = (int32_t)field_take_signed(fields);
    program.parent = field_take_id(fields, decoder->ids.processes);
    program.command = take_text(decoder, fields, NULL);
    program.reason = take_text(decoder, fields, "the cause is unknown");
    /* Version 1 has only the name to go by. */
    program.only_executable =
        cursor_left(fields) ? take_text(decoder, fields, NULL) : program.command;
    g_array_append_val(decoder->trace->untraced, program);
    return NULL;
}

static const char *read_absent(struct table_decoder *decoder, struct byte_cursor *fields)
{
    for (enum absence absence = 0; absence < ABSENCE_COUNT; absence++)
        decoder->trace->absent[absence] = field_take_number(fields);
    return NULL;
}

static const char *read_note(struct table_decoder *decoder, struct byte_cursor *fields)
{
    if (++decoder->notes > MAX_NOTES)
        return "there are more notes than the limit";
    g_autofree char *note = field_take_text(fields);
    if (note)
        trace_note(decoder->trace, "%s", note);
    return NULL;
}

static const char *read_damaged(struct table_decoder *decoder, struct byte_cursor *fields)
{
    (void)fields;
    decoder->trace->damaged = true;
    return NULL;
}

static const char *read_symbol(struct table_decoder *decoder, struct byte_cursor *fields)
{
    uint64_t frame = field_take_number(fields);
    uint64_t function_offset = field_take_number(fields);
    uint64_t count = field_take_number(fields);
    if (frame >= MAX_ENTRIES || !count || count > MIN(MAX_LOCATIONS, cursor_left(fields)))
        return "a symbol is past the limits";

    struct symbol *symbol = g_malloc(sizeof *symbol + count * sizeof *symbol->locations);
    symbol->function_offset = function_offset;
    symbol->count = (uint32_t)count;
    for (uint32_t i = 0; i < count; i++) {
        symbol->locations[i].function = take_text(decoder, fields, NULL);
        symbol->locations[i].file = take_text(decoder, fields, NULL);
        symbol->locations[i].line = (uint32_t)field_take_number(fields);
    }
    for (uint32_t i = 0; i < count; i++)
        symbol->locations[i].result = take_enum(fields, RESULT_TYPE_COUNT, RESULT_UNKNOWN);
    for (uint32_t i = 0; i < count; i++)
        symbol->locations[i].omission = take_enum(fields, OMISSION_COUNT, OMITS_INLINED);
    g_hash_table_insert(decoder->symbols, GUINT_TO_POINTER(frame), symbol);
    return NULL;
}

static const char *read_name(struct table_decoder *decoder, struct byte_cursor *fields)
{
    struct field described[MAX_FIELDS];
    struct name name = {.fields = described};
    name.text = take_text(decoder, fields, "");
    name.category = take_enum(fields, CATEGORY_COUNT, CATEGORY_PROGRAM);
    uint64_t count = field_take_number(fields);
    if (count > MAX_FIELDS)
        return "a type has more fields than the limit";
    /* The values after one of an unknown type cannot be found. */
    for (; name.field_count < count; name.field_count++) {
        struct field *field = &described[name.field_count];
        field->name = take_text(decoder, fields, "");
        field->type = take_enum(fields, FIELD_TYPE_COUNT, FIELD_TYPE_COUNT);
        if (field->type == FIELD_TYPE_COUNT)
            break;
    }
    return define(decoder->ids.names, trace_intern_name(decoder->trace, &name));
}

static const char *read_function(struct table_decoder *decoder, struct byte_cursor *fields)
{
    jump_decoder_read_function(decoder->jumps, fields);
    return NULL;
}

static const char *read_jump_map(struct table_decoder *decoder, struct byte_cursor *fields)
{
    jump_decoder_end_map(decoder->jumps, fields);
    return NULL;
}

static record_reader *const record_readers[RECORD_TAG_COUNT] = {
    [RECORD_STRING] = read_string,
    [RECORD_MODULE] = read_module,
    [RECORD_FRAME] = read_frame,
    [RECORD_PROCESS] = read_process,
    [RECORD_PROCESS_STATE] = read_process_state,
    [RECORD_THREAD] = read_thread,
    [RECORD_WALL_ANCHOR] = read_anchor,
    [RECORD_UNTRACED] = read_untraced,
    [RECORD_NOTE] = read_note,
    [RECORD_DAMAGED] = read_damaged,
    [RECORD_SYMBOL] = read_symbol,
    [RECORD_NAME] = read_name,
    [RECORD_ABSENT] = read_absent,
    [RECORD_FUNCTION] = read_function,
    [RECORD_JUMP_MAP] = read_jump_map,
};

const char *table_decoder_read(struct table_decoder *decoder, const struct chunk *chunk)
{
    bool overrun = false;
    struct byte_cursor records = cursor_over(&chunk->sections[SECTION_RECORDS], &overrun);
    while (cursor_left(&records)) {
        uint64_t tag = take_number(&records);
        struct byte_cursor fields = take_bytes(&records, take_number(&records));
        const char *problem = NULL;
        if (!overrun && tag < RECORD_TAG_COUNT && record_readers[tag])
            problem = record_readers[tag](decoder, &fields);
        if (problem || overrun)
            return problem ? problem : "a record is malformed or past the limits";
    }
    return stack_table_decode(&decoder->stacks, chunk, &decoder->trace->stacks, &decoder->ids);
}
