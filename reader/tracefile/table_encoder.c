#include "reader/tracefile/table_encoder.h"

#include <string.h>

#include "reader/tracefile/record.h"
#include "reader/tracefile/stack_table.h"
#include "reader/tracefile/stored_jumps.h"

/* Together, these keep a chunk below MAX_CHUNK_BYTES. */
enum { FULL_RECORDS = 4 << 20, FULL_FIELDS = 8 << 20, STACKS_PER_CHUNK = 1 << 20 };

/* A process as the file last described it. */
struct written_process {
    struct byte_buffer state;
    bool ended;
};

struct table_encoder {
    const struct trace *trace;
    struct byte_buffer *records; /* of the chunk being filled */
    struct byte_buffer fields;

    GArray *strings;        /* uint32_t: the trace's id for each of the file's */
    GHashTable *string_ids; /* the other way round */
    GArray *processes;      /* struct written_process */
    GArray *threads;        /* struct thread, as the file has or will have it */
    struct {
        uint32_t strings, modules, frames, processes, threads, anchors, untraced, notes, symbols;
        uint32_t names;
        uint64_t absent[ABSENCE_COUNT];
        bool damage;
    } written;
    struct stack_table stacks;
    struct jump_encoder *jumps;
};

static void clear_written_process(void *data)
{
    buffer_clear(&((struct written_process *)data)->state);
}

struct table_encoder *table_encoder_new(struct owner *owner, const struct trace *trace)
{
    struct table_encoder *encoder = owned_new(owner, struct table_encoder);
    own(owner, &encoder->fields, (GDestroyNotify)buffer_clear);
    encoder->trace = trace;
    encoder->strings = owned_array(owner, sizeof(uint32_t));
    encoder->string_ids = owned_table(owner, NULL, NULL, NULL, NULL);
    encoder->processes = owned_array(owner, sizeof(struct written_process));
    g_array_set_clear_func(encoder->processes, clear_written_process);
    encoder->threads = owned_array(owner, sizeof(struct thread));
    encoder->jumps = jump_encoder_new(owner, trace);
    return encoder;
}

uint32_t table_encoder_string(struct table_encoder *encoder, uint32_t string)
{
    void *id;
    if (g_hash_table_lookup_extended(encoder->string_ids, GUINT_TO_POINTER(string), NULL, &id))
        return GPOINTER_TO_UINT(id);
    g_hash_table_insert(encoder->string_ids, GUINT_TO_POINTER(string),
                        GUINT_TO_POINTER(encoder->strings->len));
    g_array_append_val(encoder->strings, string);
    return encoder->strings->len - 1;
}

void table_encoder_notice_threads(struct table_encoder *encoder)
{
    while (encoder->threads->len < encoder->trace->threads->len) {
        struct thread thread = *trace_thread(encoder->trace, encoder->threads->len);
        /* A creator that is defined later is filled in by an update. */
        if (thread.creator >= thread.id)
            thread.creator = NO_ID;
        g_array_append_val(encoder->threads, thread);
    }
}

static void end_record(struct table_encoder *encoder, enum record_tag tag)
{
    record_add(encoder->records, tag, &encoder->fields);
}

static void write_string(struct table_encoder *encoder, uint32_t id)
{
    uint32_t string = g_array_index(encoder->strings, uint32_t, id);
    field_add_text(&encoder->fields, trace_string(encoder->trace, string));
    end_record(encoder, RECORD_STRING);
}

static void write_module(struct table_encoder *encoder, uint32_t id)
{
    const struct module *module = trace_module(encoder->trace, id);
    field_add_text(&encoder->fields, module->path);
    field_add_text(&encoder->fields, module->build_id);
    buffer_add_number(&encoder->fields, module->file_size);
    buffer_add_number(&encoder->fields, module->file_mtime_ns);
    end_record(encoder, RECORD_MODULE);
}

static void write_frame(struct table_encoder *encoder, uint32_t id)
{
    const struct frame *frame = trace_frame(encoder->trace, id);
    buffer_add_number(&encoder->fields, frame->kind);
    field_add_id(&encoder->fields, frame->module);
    buffer_add_number(&encoder->fields, frame->offset);
    if (frame->is_openmps_own_call)
        buffer_add_number(&encoder->fields, true);
    end_record(encoder, RECORD_FRAME);
}

static void add_arguments(struct byte_buffer *fields, char *const *argv)
{
    for (; *argv && buffer_size(fields) < FULL_FIELDS; argv++)
        field_add_text(fields, *argv);
    field_add_text(fields, NULL);
}

static void write_process(struct table_encoder *encoder, uint32_t id)
{
    const struct process *process = trace_process(encoder->trace, id);
    struct byte_buffer *fields = &encoder->fields;
    field_add_id(fields, process->parent);
    buffer_add_number(fields, process->origin);
    field_add_signed(fields, process->pid);
    field_add_signed(fields, process->ppid);
    field_add_text(fields, process->command);
    field_add_text(fields, process->executable);
    add_arguments(fields, process->argv);
    buffer_add_number(fields, process->start_ns);
    buffer_add_number(fields, process->start_mode);
    buffer_add_number(fields, process->clock);
    buffer_add_number(fields, process->timed);
    buffer_add_number(fields, process->clock_cost_ns);
    buffer_add_number(fields, process->sample_bytes);
    buffer_add_number(fields, process->joined);
    end_record(encoder, RECORD_PROCESS);
}

static void add_totals(struct byte_buffer *fields, const struct process_totals *totals)
{
    buffer_add_number(fields, totals->allocations);
    buffer_add_number(fields, totals->frees);
    buffer_add_number(fields, totals->bytes_allocated);
    for (unsigned i = 0; i < SIZE_CLASS_COUNT; i++)
        buffer_add_number(fields, totals->size_classes[i]);
    buffer_add_number(fields, totals->threads);
    buffer_add_number(fields, totals->peak_rss_bytes);
    buffer_add_number(fields, totals->recorder_waits);
    buffer_add_number(fields, totals->recorder_wait_ns);
    buffer_add_number(fields, totals->missed_samples);
}

static void update_process(struct table_encoder *encoder, uint32_t id)
{
    const struct process *process = trace_process(encoder->trace, id);
    struct byte_buffer *fields = &encoder->fields;
    field_add_id(fields, id);
    field_add_text(fields, process->untraced);
    buffer_add_number(fields, process->end);
    buffer_add_number(fields, process->end_ns);
    field_add_signed(fields, process->exit_status);
    field_add_text(fields, process->exec_target);
    buffer_add_number(fields, process->damaged);
    add_totals(fields, &process->totals);
    buffer_add_number(fields, process->loss_is_explained);
    field_add_text(fields, process->libraries_with_heaps);
    buffer_add_number(fields, process->end_doubt_ns);

    struct written_process *written =
        &g_array_index(encoder->processes, struct written_process, id);
    written->ended = process->end != END_RUNNING && process->end_ns;
    size_t size = buffer_size(fields);
    if (size == buffer_size(&written->state) &&
        memcmp(fields->start, written->state.start, size) == 0) {
        fields->at = fields->start;
        return;
    }
    written->state.at = written->state.start;
    buffer_add_bytes(&written->state, fields->start, size);
    end_record(encoder, RECORD_PROCESS_STATE);
}

/* Without a name, an update leaves the one that the events gave. */
static void add_thread(struct table_encoder *encoder, const struct thread *thread, const char *name)
{
    buffer_add_number(&encoder->fields, thread->id);
    field_add_id(&encoder->fields, thread->process);
    field_add_signed(&encoder->fields, thread->tid);
    field_add_id(&encoder->fields, thread->creator);
    field_add_id(&encoder->fields, thread->start_routine);
    field_add_text(&encoder->fields, name);
    end_record(encoder, RECORD_THREAD);
}

static void write_thread(struct table_encoder *encoder, uint32_t id)
{
    const struct thread *thread = &g_array_index(encoder->threads, struct thread, id);
    add_thread(encoder, thread, thread->name);
}

static void update_thread(struct table_encoder *encoder, uint32_t id, bool final)
{
    const struct thread *thread = trace_thread(encoder->trace, id);
    struct thread *written = &g_array_index(encoder->threads, struct thread, id);
    if (thread->tid == written->tid && thread->creator == written->creator &&
        thread->start_routine == written->start_routine &&
        (!final || thread->name == written->name))
        return;
    add_thread(encoder, thread, final ? thread->name : NULL);
    const char *name = final ? thread->name : written->name;
    *written = *thread;
    written->name = name;
}

static void write_anchor(struct table_encoder *encoder, uint32_t id)
{
    struct wall_anchor anchor = g_array_index(encoder->trace->wall_anchors, struct wall_anchor, id);
    buffer_add_number(&encoder->fields, anchor.time_ns);
    field_add_signed(&encoder->fields, anchor.offset_ns);
    end_record(encoder, RECORD_WALL_ANCHOR);
}

static void write_untraced(struct table_encoder *encoder, uint32_t id)
{
    const struct untraced_program *program =
        &g_array_index(encoder->trace->untraced, struct untraced_program, id);
    field_add_signed(&encoder->fields, program->pid);
    field_add_id(&encoder->fields, program->parent);
    field_add_text(&encoder->fields, program->command);
    field_add_text(&encoder->fields, program->reason);
    field_add_text(&encoder->fields, program->only_executable);
    end_record(encoder, RECORD_UNTRACED);
}

static void write_note(struct table_encoder *encoder, uint32_t id)
{
    field_add_text(&encoder->fields, g_ptr_array_index(encoder->trace->notes, id));
    end_record(encoder, RECORD_NOTE);
}

static void write_name(struct table_encoder *encoder, uint32_t id)
{
    const struct name *name = trace_name(encoder->trace, id);
    field_add_text(&encoder->fields, name->text);
    buffer_add_number(&encoder->fields, name->category);
    buffer_add_number(&encoder->fields, name->field_count);
    for (uint32_t i = 0; i < name->field_count; i++) {
        field_add_text(&encoder->fields, name->fields[i].name);
        buffer_add_number(&encoder->fields, name->fields[i].type);
    }
    end_record(encoder, RECORD_NAME);
}

static bool is_full(const struct table_encoder *encoder)
{
    return buffer_size(encoder->records) >= FULL_RECORDS;
}

static bool write_new(struct table_encoder *encoder, uint32_t *written, uint32_t count,
                      void (*write)(struct table_encoder *encoder, uint32_t id))
{
    while (*written < count && !is_full(encoder))
        write(encoder, (*written)++);
    return *written >= count;
}

static void update_absent(struct table_encoder *encoder)
{
    const uint64_t *absent = encoder->trace->absent;
    if (memcmp(absent, encoder->written.absent, sizeof encoder->written.absent) == 0)
        return;
    for (enum absence absence = 0; absence < ABSENCE_COUNT; absence++)
        buffer_add_number(&encoder->fields, encoder->written.absent[absence] = absent[absence]);
    end_record(encoder, RECORD_ABSENT);
}

static bool write_updates(struct table_encoder *encoder, bool final)
{
    g_array_set_size(encoder->processes, encoder->written.processes);
    for (uint32_t id = 0; id < encoder->processes->len && !is_full(encoder); id++)
        if (final || !g_array_index(encoder->processes, struct written_process, id).ended)
            update_process(encoder, id);
    for (uint32_t id = 0; id < encoder->threads->len && !is_full(encoder); id++)
        update_thread(encoder, id, final);
    update_absent(encoder);
    if (encoder->trace->damaged && !encoder->written.damage)
        end_record(encoder, RECORD_DAMAGED);
    encoder->written.damage = encoder->trace->damaged;
    return !is_full(encoder);
}

/* In an order in which each entry follows those that it refers to. */
bool table_encoder_write_tables(struct table_encoder *encoder, struct chunk *chunk, bool final)
{
    const struct trace *trace = encoder->trace;
    typeof(encoder->written) *written = &encoder->written;
    encoder->records = &chunk->sections[SECTION_RECORDS];
    table_encoder_notice_threads(encoder);
    return write_new(encoder, &written->strings, encoder->strings->len, write_string) &&
           write_new(encoder, &written->modules, trace->modules->len, write_module) &&
           write_new(encoder, &written->frames, trace->frames->len, write_frame) &&
           write_new(encoder, &written->processes, trace->processes->len, write_process) &&
           write_new(encoder, &written->threads, trace->threads->len, write_thread) &&
           write_new(encoder, &written->anchors, trace->wall_anchors->len, write_anchor) &&
           write_new(encoder, &written->untraced, trace->untraced->len, write_untraced) &&
           write_new(encoder, &written->notes, MIN(trace->notes->len, MAX_NOTES), write_note) &&
           write_new(encoder, &written->names, trace->names->len, write_name) &&
           write_updates(encoder, final) &&
           stack_table_encode(&encoder->stacks, &trace->stacks, chunk, STACKS_PER_CHUNK);
}

static void write_symbol(struct table_encoder *encoder, uint32_t id)
{
    const struct frame *frame = trace_frame(encoder->trace, id);
    const struct symbol *symbol = frame->symbol;
    if (!symbol)
        return;
    struct byte_buffer *fields = &encoder->fields;
    uint32_t count = MIN(symbol->count, MAX_LOCATIONS);
    buffer_add_number(fields, id);
    buffer_add_number(fields, symbol->function_offset);
    buffer_add_number(fields, count);
    for (uint32_t i = 0; i < count && buffer_size(fields) < FULL_FIELDS; i++) {
        field_add_text(fields, symbol->locations[i].function);
        field_add_text(fields, symbol->locations[i].file);
        buffer_add_number(fields, symbol->locations[i].line);
    }
    for (uint32_t i = 0; i < count; i++)
        buffer_add_number(fields, symbol->locations[i].result);
    for (uint32_t i = 0; i < count; i++)
        buffer_add_number(fields, symbol->locations[i].omission);
    end_record(encoder, RECORD_SYMBOL);
}

bool table_encoder_write_symbols(struct table_encoder *encoder, struct chunk *chunk, bool final)
{
    uint32_t count = encoder->written.symbols;
    while (count < encoder->written.frames && (final || trace_frame(encoder->trace, count)->symbol))
        count++;
    encoder->records = &chunk->sections[SECTION_RECORDS];
    if (!write_new(encoder, &encoder->written.symbols, count, write_symbol))
        return false;
    while (final && !is_full(encoder))
        if (!jump_encoder_write_next(encoder->jumps, encoder->records))
            return true;
    return !final;
}
