#include "reader/sources/ring/code_map.h"

#include <string.h>

#include "reader/base/text.h"
#include "reader/sources/ring/generated_frames.h"
#include "reader/sources/ring/runtime_notes.h"
#include "reader/sources/ring/saved_files.h"
#include "reader/symbols/moved_files.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/format/stored_stack.h"

static void remember(struct id_table *table, size_t id, uint32_t known)
{
    if (id >= table->capacity) {
        size_t capacity = 2 * (id + 1);
        table->ids = g_renew(uint32_t, table->ids, capacity);
        memset(table->ids + table->capacity, 0, (capacity - table->capacity) * sizeof *table->ids);
        table->capacity = capacity;
    }
    table->ids[id] = known + 1;
}

void code_map_init(struct code_map *map, struct trace *trace, struct ring_file *file)
{
    *map = (struct code_map){.trace = trace, .file = file, .modules = g_hash_table_new(NULL, NULL)};
    remember(&map->stacks, 0, NO_STACK);
}

static void take_what_was_saved(void *entry, void *id, void *data)
{
    const struct code_map *map = data;
    struct module *module = trace_module(map->trace, GPOINTER_TO_UINT(id));
    g_autofree char *place = saved_module_place(&map->file->view, GPOINTER_TO_UINT(entry));
    if (place)
        moved_files_add(module->path, place);
    if (!module->saved_parts)
        g_atomic_pointer_set(&module->saved_parts,
                             saved_module_parts(&map->file->view, GPOINTER_TO_UINT(entry)));
    if (!module->saved_symbols)
        g_atomic_pointer_set(&module->saved_symbols,
                             saved_module_symbols(&map->file->view, GPOINTER_TO_UINT(entry)));
}

void code_map_clear(struct code_map *map)
{
    g_hash_table_foreach(map->modules, take_what_was_saved, map);
    generated_frames_free(map->generated);
    g_free(map->frames.ids);
    g_free(map->stacks.ids);
    g_hash_table_unref(map->modules);
}

const char *code_map_text(struct code_map *map, ring_ref entry)
{
    size_t length;
    map->damaged |= !ring_view_text(&map->file->view, entry, &length);
    g_autofree char *text = ring_file_text(map->file, entry);
    return trace_keep_string(map->trace, text);
}

static uint32_t intern_module(struct code_map *map, const struct ring_module *module)
{
    g_autofree char *build_id =
        bytes_as_hex(module->build_id, MIN(module->build_id_length, RING_MAX_BUILD_ID));
    return trace_intern_module(map->trace,
                               &(struct module){
                                   .path = module->path ? code_map_text(map, module->path) : "",
                                   .build_id = *build_id ? build_id : NULL,
                                   .file_size = module->file_size,
                                   .file_mtime_ns = module->file_mtime_ns,
                               });
}

uint32_t code_map_module(struct code_map *map, uint64_t entry, struct ring_module *module)
{
    const struct ring_module *stored = ring_view_entry(&map->file->view, entry, sizeof *stored);
    void *id;
    bool is_known = g_hash_table_lookup_extended(map->modules, GUINT_TO_POINTER(entry), NULL, &id);
    if (!stored || !(is_known || ring_entry_is_intact(stored, sizeof *stored, stored->checksum))) {
        map->damaged = true;
        return NO_ID;
    }
    *module = *stored;
    if (!is_known) {
        id = GUINT_TO_POINTER(intern_module(map, module));
        g_hash_table_insert(map->modules, GUINT_TO_POINTER(entry), id);
        take_what_was_saved(GUINT_TO_POINTER(entry), id, map);
        if (map->file->live)
            g_atomic_int_set(&trace_module(map->trace, GPOINTER_TO_UINT(id))->running_pid,
                             ring_file_writer_pid(map->file));
    }
    return GPOINTER_TO_UINT(id);
}

static uint32_t marker(struct code_map *map, enum frame_kind kind)
{
    return trace_intern_frame(map->trace, kind, NO_ID, 0);
}

static uint32_t damaged_frame(struct code_map *map)
{
    map->damaged = true;
    return marker(map, FRAME_UNKNOWN);
}

static uint32_t intern_script_frame(struct code_map *map, uint64_t entry)
{
    const struct ring_script_frame *stored =
        ring_view_entry(&map->file->view, entry, sizeof *stored);
    struct ring_script_frame frame = stored ? *stored : (struct ring_script_frame){0};
    if (!stored || !ring_entry_is_intact(&frame, sizeof frame, frame.checksum))
        return damaged_frame(map);
    struct location location = {code_map_text(map, frame.function), code_map_text(map, frame.file),
                                .line = frame.line};
    /* The same in every process and trace. Functions seldom share a line, and then differ here. */
    uint64_t identity =
        (uint64_t)(g_str_hash(location.function) + frame.first_line) << 32 | frame.line;
    uint32_t module = trace_intern_module(map->trace, &(struct module){.path = location.file});
    uint32_t id = trace_intern_frame(map->trace, FRAME_SCRIPT, module, identity);
    trace_name_frame(map->trace, id, location, MAX(frame.first_line, 1));
    return id;
}

static uint32_t intern_frame(struct code_map *map, uint64_t entry, struct ring_frame frame)
{
    if (frame.kind == FRAME_SCRIPT)
        return intern_script_frame(map, entry);
    const struct ring_generated_frame *generated =
        frame.kind == FRAME_GENERATED ? ring_view_entry(&map->file->view, entry, sizeof *generated)
                                      : NULL;
    bool is_known = frame.kind == FRAME_RETURN || frame.kind == FRAME_EXACT || generated;
    if (!is_known || !ring_entry_is_intact(&frame, sizeof frame, frame.checksum))
        return damaged_frame(map);
    if (generated) {
        if (!map->generated)
            map->generated = generated_frames_new(map->trace, map->file);
        return generated_frames_add(map->generated, generated);
    }
    struct ring_module module = {0};
    uint32_t id = frame.module ? code_map_module(map, frame.module, &module) : NO_ID;
    if (module.flags & RING_MODULE_IS_TRACER)
        return TRACER_FRAME;
    uint32_t interned = trace_intern_frame(map->trace, frame.kind, id, frame.address - module.bias);
    trace_frame(map->trace, interned)->is_openmps_own_call |= frame.is_openmps_own_call != 0;
    return interned;
}

uint32_t code_map_new_frame(struct code_map *map, uint64_t id)
{
    bool is_marker = frame_kind_is_marker(id);
    const struct ring_frame *stored = ring_view_entry(&map->file->view, id, sizeof *stored);
    if (!is_marker && !stored)
        return damaged_frame(map);
    uint32_t frame = is_marker ? marker(map, (enum frame_kind)id) : intern_frame(map, id, *stored);
    note_runtimes(map->trace, map->file->view.header, &map->noted_runtimes);
    remember(&map->frames, id, frame);
    return frame;
}

uint32_t code_map_stack(struct code_map *map, const uint32_t *ids, size_t depth)
{
    uint32_t stack = NO_STACK;
    for (size_t i = 0; i < depth; i++) {
        uint32_t frame = code_map_frame(map, ids[i]);
        if (frame != TRACER_FRAME)
            stack = call_tree_child(&map->trace->stacks, stack, frame);
    }
    return stack;
}

/* Each fills `ids`, and returns the depth; or -1 for a damaged stack. */
static int read_version_1_stack(const struct ring_view *view, uint64_t entry, uint32_t *ids)
{
    const struct ring_version_1_stack *stored = ring_view_entry(view, entry, sizeof *stored);
    size_t depth = stored ? stored->depth : 0;
    if (!stored || depth > RING_MAX_DEPTH ||
        !ring_view_entry(view, entry, sizeof *stored + depth * sizeof *ids))
        return -1;
    memcpy(ids, stored->frames, depth * sizeof *ids);
    return (int)depth;
}

static int read_stack(const struct ring_view *view, uint64_t entry, uint32_t *ids)
{
    const struct ring_stored_stack *stored = ring_view_entry(view, entry, sizeof *stored);
    if (!stored)
        return -1;
    const struct ring_stored_stack whole = *stored;
    if (whole.depth > RING_MAX_DEPTH)
        return -1;
    for (size_t missing = whole.depth; missing;) {
        stored = ring_view_entry(view, entry, sizeof *stored);
        struct ring_stored_stack part = stored ? *stored : (struct ring_stored_stack){0};
        /* Only the first part may add no frame, so a circle of parts is noticed. */
        bool may_be_empty = missing == whole.depth && entry != whole.base;
        if (!stored || part.depth < missing || part.kept >= missing + may_be_empty ||
            !ring_view_entry(view, entry, sizeof part + (missing - part.kept) * sizeof *ids))
            return -1;
        memcpy(ids + part.kept, stored->frames, (missing - part.kept) * sizeof *ids);
        missing = part.kept;
        entry = part.base;
    }
    return (uint32_t)ring_stack_hash(ids, whole.depth) == whole.hash ? whole.depth : -1;
}

uint32_t code_map_stored_stack(struct code_map *map, uint64_t entry)
{
    uint32_t stack;
    if (id_table_find(&map->stacks, entry, &stack))
        return stack;

    const struct ring_view *view = &map->file->view;
    uint32_t ids[RING_MAX_DEPTH] = {0};
    int depth = (view->checked.version == 1 ? read_version_1_stack : read_stack)(view, entry, ids);
    if (depth < 0)
        return call_tree_child(&map->trace->stacks, NO_STACK, damaged_frame(map));
    stack = code_map_stack(map, ids, (size_t)depth);
    remember(&map->stacks, entry, stack);
    return stack;
}
