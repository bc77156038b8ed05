#include "reader/model/trace.h"

#include <stdlib.h>

#include "reader/base/text.h"

/* Smaller moves of the wall clock are the noise of reading two clocks. */
enum { WALL_TOLERANCE_NS = 100000 };

static void free_process(void *data)
{
    struct process *process = data;
    g_strfreev(process->argv);
    g_free(process);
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
           (guint)module->file_mtime_ns;
}

static gboolean same_module(const void *left, const void *right)
{
    const struct module *a = left;
    const struct module *b = right;
    return a->path == b->path && a->build_id == b->build_id && a->file_size == b->file_size &&
           a->file_mtime_ns == b->file_mtime_ns;
}

static guint hash_frame(const void *key)
{
    const struct frame *frame = key;
    return (guint)(frame->offset ^ frame->offset >> 32) * 31 + frame->module * 0x9e3779b1;
}

static gboolean same_frame(const void *left, const void *right)
{
    const struct frame *a = left;
    const struct frame *b = right;
    return a->offset == b->offset && a->module == b->module && a->kind == b->kind;
}

struct trace *trace_new(void)
{
    struct trace *trace = g_new0(struct trace, 1);
    trace->processes = g_ptr_array_new_with_free_func(free_process);
    trace->threads = g_ptr_array_new_with_free_func(g_free);
    trace->modules = g_ptr_array_new_with_free_func(g_free);
    trace->frames = g_ptr_array_new_with_free_func(free_frame);
    trace->strings = g_ptr_array_new_with_free_func(g_free);
    trace->names = g_ptr_array_new_with_free_func(g_free);
    trace->names_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    call_tree_init(&trace->stacks);
    trace->wall_anchors = g_array_new(false, false, sizeof(struct wall_anchor));
    trace->untraced = g_array_new(false, false, sizeof(struct untraced_program));
    trace->notes = g_ptr_array_new_with_free_func(g_free);
    trace->string_ids = g_hash_table_new(g_str_hash, g_str_equal);
    trace->module_set = g_hash_table_new(hash_module, same_module);
    trace->frame_ids = g_hash_table_new(hash_frame, same_frame);
    return trace;
}

void trace_free(struct trace *trace)
{
    if (!trace)
        return;
    g_hash_table_unref(trace->frame_ids);
    g_hash_table_unref(trace->module_set);
    g_hash_table_unref(trace->string_ids);
    g_ptr_array_unref(trace->notes);
    g_array_unref(trace->untraced);
    g_array_unref(trace->wall_anchors);
    call_tree_clear(&trace->stacks);
    g_hash_table_unref(trace->names_by_key);
    g_ptr_array_unref(trace->names);
    g_ptr_array_unref(trace->strings);
    g_ptr_array_unref(trace->frames);
    g_ptr_array_unref(trace->modules);
    g_ptr_array_unref(trace->threads);
    g_ptr_array_unref(trace->processes);
    g_free(trace);
}

struct process *trace_add_process(struct trace *trace)
{
    struct process *process = g_new(struct process, 1);
    *process = (struct process){
        .id = trace->processes->len,
        .parent = NO_ID,
        .command = "",
        .executable = "",
        .argv = g_new0(char *, 1),
    };
    g_ptr_array_add(trace->processes, process);
    return process;
}

struct thread *trace_add_thread(struct trace *trace, uint32_t process, int32_t tid)
{
    struct thread *thread = g_new(struct thread, 1);
    *thread = (struct thread){
        .id = trace->threads->len,
        .process = process,
        .tid = tid,
        .creator = NO_ID,
        .start_routine = NO_ID,
        .name = "",
    };
    g_ptr_array_add(trace->threads, thread);
    return thread;
}

uint32_t trace_intern_module(struct trace *trace, const struct module *module)
{
    struct module wanted = *module;
    wanted.id = trace->modules->len;
    wanted.root = trace->process_root;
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
    return append_and_index(trace->frames, trace->frame_ids, g_memdup2(&wanted, sizeof wanted));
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

const struct process *trace_last_image(const struct trace *trace, const struct process *process)
{
    for (uint32_t id = process->id + 1; id < trace->processes->len; id++) {
        const struct process *later = trace_process(trace, id);
        if (later->origin == ORIGIN_EXEC && later->parent == process->id)
            process = later;
    }
    return process;
}
