#include "reader/model/trace.h"

#include <stdlib.h>

#include "reader/base/containers.h"
#include "reader/base/owner.h"
#include "reader/base/text.h"
#include "reader/model/jump_map.h"
#include "reader/model/titles.h"

/* Smaller moves of the wall clock are the noise of reading two clocks. */
enum { WALL_TOLERANCE_NS = 100000 };

_Static_assert(offsetof(struct frame, offset) == sizeof(uint64_t),
               "a frame is known by its first two words");

static void free_process(void *data)
{
    struct process *process = data;
    g_strfreev(process->argv);
    g_free(process->withheld);
    g_free(process);
}

static void free_module(void *data)
{
    struct module *module = data;
    file_parts_free(module->saved_parts);
    file_parts_free(module->saved_symbols);
    jump_map_free(module->jumps);
    g_free(module);
}

static void free_frame(void *data)
{
    struct frame *frame = data;
    g_free(frame->symbol);
    g_free(frame);
}

/* A module's strings are interned, so they compare by address. */
static guint hash_module(const void *key)
{
    const struct module *module = key;
    return g_direct_hash(module->path) ^ g_direct_hash(module->build_id) ^
           (guint)(module->file_mtime_ns + module->file_size);
}

static gboolean same_module(const void *left, const void *right)
{
    const struct module *a = left;
    const struct module *b = right;
    return a->path == b->path && a->build_id == b->build_id && a->file_size == b->file_size &&
           a->file_mtime_ns == b->file_mtime_ns;
}

struct trace *trace_new(void)
{
    struct owner *owner = owner_new();
    struct trace *trace = owned_new(owner, struct trace);
    trace->owner = owner;
    trace->processes = owned_pointers(owner, free_process);
    trace->threads = owned_pointers(owner, g_free);
    trace->free_processes = owned_array(owner, sizeof(uint32_t));
    trace->free_threads = owned_array(owner, sizeof(uint32_t));
    trace->modules = owned_pointers(owner, free_module);
    trace->frames = owned_pointers(owner, free_frame);
    trace->strings = owned_pointers(owner, g_free);
    trace->names = owned_pointers(owner, g_free);
    trace->names_by_key = owned_table(owner, g_str_hash, g_str_equal, g_free, NULL);
    call_tree_init(&trace->stacks);
    trace->wall_anchors = owned_array(owner, sizeof(struct wall_anchor));
    trace->untraced = owned_array(owner, sizeof(struct untraced_program));
    trace->notes = owned_pointers(owner, g_free);
    trace->string_ids = owned_table(owner, g_str_hash, g_str_equal, NULL, NULL);
    trace->module_set = owned_table(owner, hash_module, same_module, NULL, NULL);
    trace->frame_ids = owned_table(owner, hash_two_words, same_two_words, NULL, NULL);
    return trace;
}

void trace_free(struct trace *trace)
{
    if (!trace)
        return;
    call_tree_clear(&trace->stacks);
    owner_free(trace->owner);
}

static struct process *blank_process(struct process *process, uint32_t id)
{
    g_strfreev(process->argv);
    g_free(process->withheld);
    *process = (struct process){
        .id = id, .parent = NO_ID, .command = "", .executable = "", .argv = g_new0(char *, 1)};
    return process;
}

static struct thread *blank_thread(struct thread *thread, uint32_t id)
{
    *thread = (struct thread){.id = id, .creator = NO_ID, .start_routine = NO_ID, .name = ""};
    return thread;
}

/* A free id, or else that of a new entry of zeros. */
static uint32_t take_id(GPtrArray *entries, GArray *free_ids, size_t entry_size)
{
    if (!free_ids->len) {
        g_ptr_array_add(entries, g_malloc0(entry_size));
        return entries->len - 1;
    }
    uint32_t id = g_array_index(free_ids, uint32_t, free_ids->len - 1);
    g_array_set_size(free_ids, free_ids->len - 1);
    return id;
}

struct process *trace_add_process(struct trace *trace)
{
    trace->reused_processes += trace->free_processes->len != 0;
    uint32_t id = take_id(trace->processes, trace->free_processes, sizeof(struct process));
    return blank_process(trace_process(trace, id), id);
}

struct thread *trace_add_thread(struct trace *trace, uint32_t process, int32_t tid)
{
    uint32_t id = take_id(trace->threads, trace->free_threads, sizeof(struct thread));
    struct thread *thread = blank_thread(trace_thread(trace, id), id);
    thread->process = process;
    thread->tid = tid;
    return thread;
}

const struct thread *trace_add_sum(struct trace *trace, const struct process *first)
{
    struct process *sum = trace_add_process(trace);
    sum->command = first->command;
    sum->executable = first->executable;
    sum->untraced = first->untraced;
    sum->libraries_with_heaps = first->libraries_with_heaps;
    sum->start_mode = first->start_mode;
    sum->clock = first->clock;
    sum->clock_cost_ns = first->clock_cost_ns;
    sum->start_ns = first->start_ns;
    sum->end = END_EXIT;
    sum->exit_status = -1;
    struct thread *thread = trace_add_thread(trace, sum->id, 0);
    thread->name = "(of earlier processes)";
    thread->is_sum = true;
    return thread;
}

const struct thread *trace_add_sum_of_threads(struct trace *trace, uint32_t process)
{
    struct thread *thread = trace_add_thread(trace, process, 0);
    thread->name = "(earlier threads)";
    thread->is_sum = true;
    return thread;
}

void process_add_to_sum(struct process *sum, const struct process *part)
{
    sum->summed++;
    sum->summed_killed += process_killed_count(part);
    if (process_died(part))
        sum->last_summed_death_ns = MAX(sum->last_summed_death_ns, part->end_ns);
    sum->sums_a_run |= part->origin != ORIGIN_FORK && part->end != END_EXEC;
    sum->start_ns = MIN(sum->start_ns, part->start_ns);
    sum->end_ns = MAX(sum->end_ns, part->end_ns);
    sum->sample_bytes = MAX(sum->sample_bytes, part->sample_bytes);
    sum->timed |= part->timed;
    sum->damaged |= part->damaged;

    struct process_totals *totals = &sum->totals;
    totals->allocations += part->totals.allocations;
    totals->frees += part->totals.frees;
    totals->bytes_allocated += part->totals.bytes_allocated;
    for (size_t i = 0; i < SIZE_CLASS_COUNT; i++)
        totals->size_classes[i] += part->totals.size_classes[i];
    totals->threads += part->totals.threads;
    totals->peak_rss_bytes = MAX(totals->peak_rss_bytes, part->totals.peak_rss_bytes);
    totals->recorder_waits += part->totals.recorder_waits;
    totals->recorder_wait_ns += part->totals.recorder_wait_ns;
    totals->missed_samples += part->totals.missed_samples;
}

static void cut_link_to_released(const struct trace *trace, uint32_t *process)
{
    if (*process != NO_ID && trace_process(trace, *process)->released)
        *process = NO_ID;
}

void trace_release(struct trace *trace, const uint32_t *process_heirs, const uint32_t *thread_heirs)
{
    trace->releases++;
    for (uint32_t id = 0; id < trace->processes->len; id++) {
        if (process_heirs[id] == id)
            continue;
        struct process *process = blank_process(trace_process(trace, id), id);
        process->released = true;
        process->end = END_EXIT;
        g_array_append_val(trace->free_processes, id);
    }
    for (uint32_t id = 0; id < trace->processes->len; id++)
        cut_link_to_released(trace, &trace_process(trace, id)->parent);
    for (unsigned i = 0; i < trace->untraced->len; i++)
        cut_link_to_released(trace,
                             &g_array_index(trace->untraced, struct untraced_program, i).parent);

    /* A blank thread is given to the first process, which is never released. */
    g_assert(!trace_process(trace, 0)->released);
    for (uint32_t id = 0; id < trace->threads->len; id++) {
        struct thread *thread = trace_thread(trace, id);
        if (thread_heirs[id] != id) {
            blank_thread(thread, id);
            g_array_append_val(trace->free_threads, id);
        } else if (thread->creator != NO_ID && thread_heirs[thread->creator] != thread->creator) {
            thread->creator = NO_ID;
        }
    }
}

uint32_t trace_intern_module(struct trace *trace, const struct module *module)
{
    struct module wanted = *module;
    wanted.id = trace->modules->len;
    wanted.root = trace->process_root;
    wanted.saved_parts = wanted.saved_symbols = NULL;
    wanted.jumps = NULL;
    wanted.path = trace_keep_string(trace, module->path);
    wanted.build_id = trace_keep_string(trace, module->build_id);

    const struct module *known = g_hash_table_lookup(trace->module_set, &wanted);
    if (known)
        return known->id;
    struct module *added = g_memdup2(&wanted, sizeof wanted);
    g_ptr_array_add(trace->modules, added);
    g_hash_table_add(trace->module_set, added);
    return added->id;
}

static uint32_t append_and_index(GPtrArray *entries, GHashTable *ids, void *entry)
{
    g_hash_table_insert(ids, entry, GUINT_TO_POINTER(entries->len));
    g_ptr_array_add(entries, entry);
    return entries->len - 1;
}

uint32_t trace_intern_frame(struct trace *trace, enum frame_kind kind, uint32_t module,
                            uint64_t offset)
{
    struct frame wanted = {.kind = kind, .module = module, .offset = offset};
    void *id;
    if (g_hash_table_lookup_extended(trace->frame_ids, &wanted, NULL, &id))
        return GPOINTER_TO_UINT(id);
    trace->has_other_languages |= kind == FRAME_SCRIPT || kind == FRAME_GENERATED;
    return append_and_index(trace->frames, trace->frame_ids, g_memdup2(&wanted, sizeof wanted));
}

void trace_name_frame(struct trace *trace, uint32_t id, struct location location,
                      uint32_t first_line)
{
    /* One that it has may have been handed out, and so stays where it is. */
    struct frame *frame = trace_frame(trace, id);
    if (!frame->symbol) {
        frame->symbol = g_malloc0(sizeof *frame->symbol + sizeof location);
        frame->symbol->count = 1;
    }
    frame->symbol->locations[0] = location;
    frame->symbol->function_offset = first_line;
}

uint32_t trace_intern_string(struct trace *trace, const char *text)
{
    void *id;
    if (g_hash_table_lookup_extended(trace->string_ids, text, NULL, &id))
        return GPOINTER_TO_UINT(id);
    return append_and_index(trace->strings, trace->string_ids, g_strdup(text));
}

const char *trace_keep_string(struct trace *trace, const char *text)
{
    return text ? trace_string(trace, trace_intern_string(trace, text)) : NULL;
}

void trace_note(struct trace *trace, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    if (g_ptr_array_find_with_equal_func(trace->notes, note, g_str_equal, NULL))
        g_free(note);
    else
        g_ptr_array_add(trace->notes, note);
}

void trace_anchor_wall_time(struct trace *trace, uint64_t time_ns, int64_t offset_ns)
{
    GArray *anchors = trace->wall_anchors;
    if (anchors->len) {
        const struct wall_anchor *last =
            &g_array_index(anchors, struct wall_anchor, anchors->len - 1);
        uint64_t moved = (uint64_t)offset_ns - (uint64_t)last->offset_ns;
        if (time_ns < last->time_ns || MIN(moved, -moved) < WALL_TOLERANCE_NS)
            return;
    }
    struct wall_anchor anchor = {time_ns, offset_ns};
    g_array_append_val(anchors, anchor);
}

int64_t trace_wall_ns(const struct trace *trace, uint64_t time_ns)
{
    const struct wall_anchor *anchors = (const struct wall_anchor *)trace->wall_anchors->data;
    size_t first = 0;
    size_t end = trace->wall_anchors->len;
    if (!end)
        return (int64_t)time_ns;
    while (end - first > 1) {
        size_t middle = first + (end - first) / 2;
        if (anchors[middle].time_ns <= time_ns)
            first = middle;
        else
            end = middle;
    }
    return (int64_t)(time_ns + (uint64_t)anchors[first].offset_ns);
}

const char *trace_thread_name(const struct trace *trace, const struct thread *thread)
{
    const struct process *process = trace_process(trace, thread->process);
    return !*thread->name && thread->tid == process->pid ? process->command : thread->name;
}

const char *process_end_name(enum process_end end)
{
    static const char *const names[END_COUNT] = {
        [END_RUNNING] = "running", [END_EXIT] = "exit",       [END_EXEC] = "exec",
        [END_SIGNAL] = "signal",   [END_UNKNOWN] = "unknown", [END_DETACHED] = "detached",
    };
    return end < END_COUNT ? names[end] : "unknown";
}

void trace_forget_arguments(struct trace *trace, struct process *process)
{
    if (process->withheld)
        return;
    process->withheld = g_strjoinv(" ", process->argv);
    const char *name = process->argv[0];
    /* A program that sets its title writes all of it, arguments included, over the first word. */
    if (name && strchr(name, ' ')) {
        name = process->executable;
        process->command = trace_keep_string(trace, path_last_component(name));
    }
    char **alone = g_strdupv((char *[]){(char *)name, NULL});
    g_strfreev(process->argv);
    process->argv = alone;
}

uint32_t trace_name_thread(struct trace *trace, struct thread *thread, const char *name)
{
    struct process *process = trace_process(trace, thread->process);
    g_autofree char *given = g_strdup(name);
    if (trace->omits_arguments) {
        trace_forget_arguments(trace, process);
        given[length_without_arguments(name, process->withheld)] = '\0';
    }
    bool is_kept = !trace->forgets_thread_names || strlen(given) >= sizeof thread->own_name;
    uint32_t string = trace_intern_string(trace, is_kept ? given : "");
    g_strlcpy(thread->own_name, given, sizeof thread->own_name);
    thread->name = is_kept ? trace_string(trace, string) : thread->own_name;
    return string;
}

const struct process *trace_last_image(const struct trace *trace, const struct process *process)
{
    /* A successor mostly has a later id, but may have been given a free one. */
    uint32_t count = trace->processes->len;
    for (uint32_t id = process->id, left = count - 1; left; left--) {
        id = (id + 1) % count;
        const struct process *later = trace_process(trace, id);
        if (later->origin == ORIGIN_EXEC && later->parent == process->id) {
            process = later;
            left = count;
        }
    }
    return process;
}
