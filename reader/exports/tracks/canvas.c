#include "reader/exports/tracks/canvas.h"

#include <inttypes.h>

#include "reader/base/containers.h"
#include "reader/symbols/places.h"
#include "reader/views/processes.h"

enum {
    FIRST_MADE_UP_ID = 1 << 22, /* above any pid that Linux gives */
    PROCESS_NAME_COLUMNS = 60,
    STACK_PLACES = 8,
};

struct slice {
    const char *category;
    char *name;
    bool hidden;
};

/* Tracks. */

static struct track *add_track(struct canvas *canvas, enum track_kind kind, struct track *process)
{
    struct track *track = g_new0(struct track, 1);
    g_ptr_array_add(canvas->tracks, track);
    track->id = canvas->tracks->len;
    track->kind = kind;
    track->process = process ? process : track;
    track->pid = track->tid = track->process->pid;
    return track;
}

static void free_track(void *data)
{
    struct track *track = data;
    g_clear_pointer(&track->open, g_array_unref);
    g_clear_pointer(&track->spare_tracks, g_ptr_array_unref);
    g_free(track->name);
    g_free(track);
}

/* Ids repeat, over time and across containers, and viewers would merge their owners. */
static int32_t unique_id(struct canvas *canvas, int32_t id)
{
    bool is_new = g_hash_table_add(canvas->taken_ids, GINT_TO_POINTER(id));
    return is_new ? id : FIRST_MADE_UP_ID + canvas->made_up_ids++;
}

static struct track *add_process(struct canvas *canvas, const struct process *process)
{
    struct track *track = add_track(canvas, TRACK_PROCESS, NULL);
    track->pid = track->tid = unique_id(canvas, process->pid);
    track->spare_tracks = g_ptr_array_new();
    track->main = add_track(canvas, TRACK_THREAD, track);
    track->main->subject = NO_ID;
    return track;
}

struct track *canvas_process(struct canvas *canvas, uint32_t id)
{
    struct track *track = *table_slot(canvas->processes, id);
    if (track)
        return track;
    const struct process *process = trace_process(canvas->trace, id);
    if (process->origin == ORIGIN_EXEC && process->parent != NO_ID)
        track = *table_slot(canvas->processes, process->parent);
    if (!track)
        track = add_process(canvas, process);
    track->subject = id;
    return *table_slot(canvas->processes, id) = track;
}

struct track *canvas_thread(struct canvas *canvas, uint32_t id)
{
    struct track *track = *table_slot(canvas->threads, id);
    if (track)
        return track;
    const struct thread *thread = trace_thread(canvas->trace, id);
    struct track *process = canvas_process(canvas, thread->process);
    track = process->main;
    if (thread->tid && thread->tid != trace_process(canvas->trace, thread->process)->pid) {
        track = add_track(canvas, TRACK_THREAD, process);
        track->tid = unique_id(canvas, thread->tid);
    }
    if (thread->tid)
        track->subject = id;
    return *table_slot(canvas->threads, id) = track;
}

struct track *canvas_add_counter(struct canvas *canvas, struct track *process, const char *name,
                                 enum counter_unit unit)
{
    struct track *track = add_track(canvas, TRACK_COUNTER, process);
    track->name = g_strdup(name);
    track->unit = unit;
    return track;
}

struct track *canvas_take_spare_track(struct canvas *canvas, struct track *process)
{
    if (process->spare_tracks->len)
        return g_ptr_array_steal_index(process->spare_tracks, process->spare_tracks->len - 1);
    struct track *track = add_track(canvas, TRACK_SPARE, process);
    track->name = g_strdup("tasks");
    return track;
}

void canvas_return_spare_track(struct track *track)
{
    g_assert(track->kind == TRACK_SPARE);
    g_ptr_array_add(track->process->spare_tracks, track);
}

static void declare_one(const struct canvas *canvas, struct track *track)
{
    if (!track->declared && canvas->writer.declare)
        canvas->writer.declare(canvas->writer.state, track);
    track->declared = true;
}

static void declare(const struct canvas *canvas, struct track *track)
{
    declare_one(canvas, track->process);
    declare_one(canvas, track);
}

static char *name_of_thread(const struct canvas *canvas, const struct track *track)
{
    if (track->subject == NO_ID)
        return g_strdup(trace_process(canvas->trace, track->process->subject)->command);
    const struct thread *thread = trace_thread(canvas->trace, track->subject);
    const char *name = trace_thread_name(canvas->trace, thread);
    return *name ? g_strdup(name) : thread_start_routine(canvas->trace, canvas->symbols, thread);
}

void canvas_name_tracks(struct canvas *canvas)
{
    FOR_EACH_POINTER (struct track, track, canvas->tracks) {
        if (!track->declared || track->name)
            continue;
        if (track->kind == TRACK_THREAD)
            track->name = name_of_thread(canvas, track);
        else
            track->name = process_label(canvas->trace, trace_process(canvas->trace, track->subject),
                                        PROCESS_NAME_COLUMNS);
        if (track->name)
            canvas->writer.name(canvas->writer.state, track);
    }
}

const char *counter_unit_name(enum counter_unit unit)
{
    return unit == COUNTS_BYTES ? "bytes" : "value";
}

/* Details. */

void detail_number(struct canvas *canvas, const char *name, uint64_t number)
{
    struct field_value value = {.name = name, .type = FIELD_UINT, .natural = number};
    g_array_append_val(canvas->details, value);
}

void detail_text(struct canvas *canvas, const char *name, const char *text)
{
    struct field_value value = {.name = name, .type = FIELD_STRING, .string = text};
    if (text)
        g_array_append_val(canvas->details, value);
}

static void detail_taken_text(struct canvas *canvas, const char *name, char *text)
{
    g_ptr_array_add(canvas->detail_texts, text);
    detail_text(canvas, name, text);
}

void detail_address(struct canvas *canvas, const char *name, uint64_t address)
{
    detail_taken_text(canvas, name, g_strdup_printf("0x%" PRIx64, address));
}

void detail_hex(struct canvas *canvas, const char *name, const uint8_t *bytes, size_t size)
{
    detail_taken_text(canvas, name, bytes_as_hex(bytes, size));
}

void detail_stack(struct canvas *canvas, uint32_t stack)
{
    if (stack == NO_STACK)
        return;
    GString *text = g_string_new(NULL);
    struct place_walk walk = places_of_stack(canvas->trace, canvas->symbols, stack);
    struct place place;
    for (unsigned i = 0; i <= STACK_PLACES && next_place(&walk, &place); i++) {
        g_autofree char *function = i < STACK_PLACES ? place_function_name(&place) : NULL;
        g_string_append(text, i ? " < " : "");
        g_string_append(text, function ? function : "...");
    }
    detail_taken_text(canvas, "stack", g_string_free(text, false));
}

void detail_fields(struct canvas *canvas, const struct payload *payload)
{
    struct field_walk walk = fields_of(canvas->trace, payload);
    for (struct field_value value; next_field(&walk, &value);) {
        if (value.type == FIELD_BYTES)
            detail_hex(canvas, value.name, value.bytes, value.size);
        else
            g_array_append_val(canvas->details, value);
    }
}

/* Drawing. */

uint64_t canvas_new_flow(struct canvas *canvas)
{
    return ++canvas->serial;
}

struct mark mark_of_step(const struct canvas *canvas, const struct step *step, const char *category,
                         const char *name)
{
    return (struct mark){.time_ns = step->event->time_ns,
                         .category = category,
                         .name = name,
                         .hidden = !stream_takes_thread(canvas->stream, step->event->thread)};
}

static void write_mark(struct canvas *canvas, struct track *track, enum mark_kind kind,
                       struct mark mark)
{
    if (canvas->in_window && !mark.hidden) {
        mark.details = (const struct field_value *)canvas->details->data;
        mark.detail_count = canvas->details->len;
        declare(canvas, track);
        canvas->writer.mark(canvas->writer.state, track, kind, &mark);
    }
    g_array_set_size(canvas->details, 0);
    g_ptr_array_set_size(canvas->detail_texts, 0);
}

static void clear_slice(void *data)
{
    g_free(((struct slice *)data)->name);
}

static struct mark mark_of_slice(const struct track *track, unsigned depth)
{
    const struct slice *slice = &g_array_index(track->open, struct slice, depth);
    return (struct mark){.time_ns = track->last_ns,
                         .category = slice->category,
                         .name = slice->name,
                         .hidden = slice->hidden};
}

/* A call's duration and its stamp are separate readings, so slices could overlap by a little. */
void draw_begin(struct canvas *canvas, struct track *track, struct mark mark)
{
    if (!track->open) {
        track->open = g_array_new(false, false, sizeof(struct slice));
        g_array_set_clear_func(track->open, clear_slice);
    }
    if (!track->open->len)
        track->turn = ++canvas->serial;
    struct slice slice = {mark.category, g_strdup(mark.name), mark.hidden};
    g_array_append_val(track->open, slice);
    mark.time_ns = track->last_ns = MAX(mark.time_ns, track->last_ns);
    write_mark(canvas, track, MARK_BEGIN, mark);
}

void draw_end(struct canvas *canvas, struct track *track, uint64_t time_ns)
{
    g_assert(track_depth(track) > 0); /* an end without a beginning is never drawn */
    unsigned innermost = track->open->len - 1;
    track->last_ns = MAX(time_ns, track->last_ns);
    write_mark(canvas, track, MARK_END, mark_of_slice(track, innermost));
    g_array_remove_index(track->open, innermost);
}

void draw_instant(struct canvas *canvas, struct track *track, struct mark mark)
{
    if (!mark.flow_out && !mark.flow_in_count) {
        write_mark(canvas, track, MARK_INSTANT, mark);
        return;
    }
    write_mark(canvas, track, MARK_BEGIN, mark);
    mark.flow_out = mark.flow_in_count = 0;
    write_mark(canvas, track, MARK_END, mark);
}

void draw_value(struct canvas *canvas, struct track *track, uint64_t time_ns, int64_t value)
{
    declare(canvas, track);
    canvas->writer.value(canvas->writer.state, track, time_ns, value);
}

void canvas_open_window(struct canvas *canvas, uint64_t time_ns)
{
    canvas->in_window = true;
    FOR_EACH_POINTER (struct track, track, canvas->tracks) {
        track->last_ns = time_ns;
        for (unsigned depth = 0; depth < track_depth(track); depth++) {
            detail_text(canvas, "began", "before the window");
            write_mark(canvas, track, MARK_BEGIN, mark_of_slice(track, depth));
        }
    }
}

struct canvas *canvas_new(struct stream *stream, struct symbols *symbols,
                          const struct track_writer *writer)
{
    struct owner *owner = stream_owner(stream);
    struct canvas *canvas = owned_new(owner, struct canvas);
    *canvas = (struct canvas){
        .stream = stream,
        .trace = stream_trace(stream),
        .symbols = symbols,
        .writer = *writer,
        .in_window = stream_filter(stream)->settings.from.base == MOMENT_UNSET,
        .tracks = owned_pointers(owner, free_track),
        .processes = owned_pointers(owner, NULL),
        .threads = owned_pointers(owner, NULL),
        .taken_ids = owned_table(owner, NULL, NULL, NULL, NULL),
        .details = owned_array(owner, sizeof(struct field_value)),
        .detail_texts = owned_pointers(owner, g_free),
    };
    return canvas;
}
