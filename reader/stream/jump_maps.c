/* A map has each frame's function and call, and all that jumps lead to from there. A call through a
 * pointer may have entered any function, so that of the user's code also has every one that jumps.
 */
#include "reader/stream/jump_maps.h"

#include "reader/base/containers.h"
#include "reader/base/order.h"
#include "reader/base/owner.h"
#include "reader/stream/installed_code.h"
#include "reader/symbols/routines.h"

/* These bound the time and memory. What is left out is in doubt where the binary is gone. */
enum { MOST_MODULES = 2000, MOST_WHOLE_CODE = 16 << 20 };

struct mapping_job {
    struct trace *trace;
    struct routines *routines;
    GPtrArray *maps;    /* by module; NULL for one whose code is not at hand */
    GArray *is_listed;  /* bool, by routine */
    GPtrArray *pending; /* struct routine: listed, but not yet followed */
};

/* NULL if its module gets no map. */
static struct mapped_function *mapped(const struct mapping_job *job, const struct routine *routine)
{
    struct jump_map *map = job->maps->pdata[routine->module->id];
    return map ? jump_map_add(map, routine->range.start, routine->range.end) : NULL;
}

static void list(struct mapping_job *job, struct routine *routine)
{
    if (!routine || *array_slot(job->is_listed, bool, routine->id))
        return;
    *array_slot(job->is_listed, bool, routine->id) = true;
    g_ptr_array_add(job->pending, routine);
}

static void keep_names(struct mapping_job *job, const GPtrArray *names, GPtrArray *kept)
{
    FOR_EACH_POINTER (const char, name, names)
        g_ptr_array_add(kept, (void *)trace_keep_string(job->trace, name));
}

static struct destination kept_destination(struct mapping_job *job, struct destination destination)
{
    destination.name = trace_keep_string(job->trace, destination.name);
    return destination;
}

static void describe(struct mapping_job *job, struct routine *routine,
                     struct mapped_function *function)
{
    keep_names(job, routine->names, function->names);
    const GArray *exits = routine_exits(job->routines, routine);
    for (unsigned i = 0; i < exits->len; i++) {
        struct mapped_jump jump = {
            .destination = kept_destination(job, g_array_index(exits, struct routine_exit, i).jump),
        };
        if (!module_is_installed(routine->module)) {
            g_autoptr(GPtrArray) names = routine_names_at_exit(job->routines, routine, i);
            keep_names(job, names, jump.names = g_ptr_array_new());
        }
        g_array_append_val(function->jumps, jump);
    }
}

static void follow(struct mapping_job *job, struct routine *routine)
{
    struct mapped_function *function = routine->module ? mapped(job, routine) : NULL;
    if (function)
        describe(job, routine, function);
    FOR_EACH (const struct routine_exit, way, routine_exits(job->routines, routine)) {
        struct mapped_function *definition = routine->imported ? mapped(job, way->to) : NULL;
        if (definition)
            g_ptr_array_add(definition->exports,
                            (void *)trace_keep_string(job->trace, routine->imported));
        list(job, way->to);
    }
}

static int compare_frames(const void *left, const void *right)
{
    const struct frame *a = *(const struct frame *const *)left;
    const struct frame *b = *(const struct frame *const *)right;
    return a->module != b->module ? larger_first(b->module, a->module)
                                  : larger_first(b->offset, a->offset);
}

static void follow_pending(struct mapping_job *job)
{
    while (job->pending->len)
        follow(job, g_ptr_array_steal_index(job->pending, job->pending->len - 1));
}

static void add_frames(struct mapping_job *job)
{
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    FOR_EACH_POINTER (struct frame, frame, job->trace->frames)
        if (frame_is_in_file(frame))
            g_ptr_array_add(frames, frame);
    g_ptr_array_sort(frames, compare_frames);
    FOR_EACH_POINTER (const struct frame, frame, frames) {
        const struct module *module = trace_module(job->trace, frame->module);
        struct routine *own = routine_at(job->routines, module, frame_call_offset(frame));
        list(job, own);
        if (!own || frame->kind != FRAME_RETURN)
            continue;
        struct destination call = kept_destination(job, routines_call_of(job->routines, frame));
        list(job, routine_of(job->routines, module, call));
        if (mapped(job, own))
            g_array_append_val(mapped(job, own)->calls, call);
    }
}

static void add_all_that_jump(struct mapping_job *job, const struct module *module)
{
    g_autoptr(GPtrArray) jumping = g_ptr_array_new();
    routines_list_jumping(job->routines, module, NULL, jumping);
    FOR_EACH_POINTER (struct routine, routine, jumping)
        list(job, routine);
    routines_keep_entries(job->routines, module, jumping);
    FOR_EACH_POINTER (const struct routine, routine, jumping)
        mapped(job, routine)->is_entry = true;
}

static void start_maps(struct mapping_job *job)
{
    uint64_t room = MOST_WHOLE_CODE;
    FOR_EACH_POINTER (const struct module, module, job->trace->modules) {
        enum code_at_hand code = routines_code_at_hand(job->routines, module);
        uint64_t size = routines_code_size(job->routines, module);
        struct jump_map *map = code == CODE_NONE ? NULL : jump_map_new();
        g_ptr_array_add(job->maps, map);
        if (code != CODE_WHOLE || module_is_installed(module) || size > room)
            continue;
        room -= size;
        map->is_whole = true;
        add_all_that_jump(job, module);
    }
}

void make_jump_maps(struct trace *trace, struct symbols *symbols)
{
    unsigned count = 0;
    FOR_EACH_POINTER (const struct module, module, trace->modules)
        count += module_has_routines(module);
    if (count > MOST_MODULES)
        return;
    g_autoptr(GPtrArray) maps = g_ptr_array_new();
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_autoptr(GArray) is_listed = g_array_new(false, true, sizeof(bool));
    struct mapping_job job = {trace, symbols_routines(symbols), maps, is_listed, pending};
    start_maps(&job);
    add_frames(&job);
    follow_pending(&job);
    FOR_EACH_POINTER (struct module, module, trace->modules) {
        /* The routines may still read the last one. */
        own(trace->owner, module->jumps, (GDestroyNotify)jump_map_free);
        module->jumps = maps->pdata[module->id];
    }
}
