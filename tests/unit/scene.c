#include "tests/unit/scene.h"

enum { FIRST_PID = 100 };

int scene_set_up(void **state)
{
    struct scene *scene = g_new(struct scene, 1);
    *scene = (struct scene){
        .trace = trace_new(),
        .events = g_array_new(false, true, sizeof(struct event)),
        .now_ns = SCENE_START_NS,
        .settings = FILTER_EVERYTHING,
    };
    scene->symbols = symbols_new(scene->trace, NULL);
    scene_start_process(scene, ORIGIN_START, "prog");
    *state = scene;
    return 0;
}

static void close_stream(struct scene *scene)
{
    g_clear_pointer(&scene->stream, stream_free);
    g_clear_pointer(&scene->filter, filter_free);
}

int scene_tear_down(void **state)
{
    struct scene *scene = *state;
    close_stream(scene);
    symbols_free(scene->symbols);
    trace_free(scene->trace);
    g_array_unref(scene->events);
    g_free(scene);
    return 0;
}

struct process *scene_process(const struct scene *scene)
{
    return trace_process(scene->trace, scene->thread->process);
}

static int32_t next_tid(const struct scene *scene)
{
    return FIRST_PID + (int32_t)scene->trace->threads->len;
}

struct thread *scene_start_process(struct scene *scene, enum process_origin origin,
                                   const char *command_line)
{
    const struct process *parent = scene->thread ? scene_process(scene) : NULL;
    struct process *process = trace_add_process(scene->trace);
    process->origin = origin;
    process->parent = parent ? parent->id : NO_ID;
    process->pid = parent && origin == ORIGIN_EXEC ? parent->pid : next_tid(scene);
    process->ppid = parent ? parent->pid : 1;
    g_strfreev(process->argv);
    process->argv = g_strsplit(command_line, " ", 0);
    process->command = process->executable = process->argv[0];
    process->start_ns = scene->now_ns;
    process->totals.threads = 1;

    scene->thread = trace_add_thread(scene->trace, process->id, process->pid);
    scene_add(scene, EVENT_PROCESS_START);
    return scene->thread;
}

struct thread *scene_start_thread(struct scene *scene, const char *name)
{
    scene_process(scene)->totals.threads++;
    scene->thread = trace_add_thread(scene->trace, scene->thread->process, next_tid(scene));
    scene->thread->name = trace_keep_string(scene->trace, name);
    scene_add(scene, EVENT_THREAD_START);
    return scene->thread;
}

void scene_end_process(struct scene *scene, enum process_end end)
{
    scene_process(scene)->end = end;
    scene_process(scene)->end_ns = scene->now_ns;
    scene_add(scene, end == END_EXEC ? EVENT_EXEC : EVENT_PROCESS_EXIT);
}

static uint32_t frame_named(struct scene *scene, const char *function)
{
    uint32_t name = trace_intern_string(scene->trace, function);
    uint32_t id = trace_intern_frame(scene->trace, FRAME_RETURN, NO_ID, name);
    struct frame *frame = trace_frame(scene->trace, id);
    if (!frame->symbol) {
        frame->symbol = g_malloc0(sizeof(struct symbol) + sizeof(struct location));
        frame->symbol->count = 1;
        frame->symbol->locations[0].function = trace_string(scene->trace, name);
    }
    return id;
}

uint32_t scene_stack(struct scene *scene, const char *functions)
{
    g_auto(GStrv) names = g_strsplit(functions ? functions : "", ";", 0);
    uint32_t stack = NO_STACK;
    for (unsigned i = g_strv_length(names); i--;)
        stack = call_tree_child(&scene->trace->stacks, stack, frame_named(scene, names[i]));
    return stack;
}

struct event *scene_add(struct scene *scene, enum event_kind kind)
{
    struct event event = {
        .time_ns = scene->now_ns,
        .process = scene->thread->process,
        .thread = scene->thread->id,
        .kind = kind,
    };
    scene->now_ns += SCENE_STEP_NS;
    g_array_append_val(scene->events, event);
    return &g_array_index(scene->events, struct event, scene->events->len - 1);
}

static struct event *add_allocation(struct scene *scene, enum event_kind kind, uint64_t address,
                                    uint64_t size)
{
    struct process_totals *totals = &scene_process(scene)->totals;
    totals->allocations++;
    totals->bytes_allocated += size;
    totals->size_classes[size_class_of(size)]++;

    struct event *event = scene_add(scene, kind);
    event->call = kind == EVENT_ALLOC ? CALL_MALLOC : CALL_REALLOC;
    event->block.address = address;
    event->block.size = size;
    return event;
}

void scene_alloc(struct scene *scene, uint64_t address, uint64_t size, const char *functions)
{
    add_allocation(scene, EVENT_ALLOC, address, size)->stack = scene_stack(scene, functions);
}

void scene_realloc(struct scene *scene, uint64_t old_address, uint64_t address, uint64_t size)
{
    scene_process(scene)->totals.frees++;
    add_allocation(scene, EVENT_REALLOC, address, size)->block.old_address = old_address;
}

void scene_free(struct scene *scene, uint64_t address)
{
    scene_process(scene)->totals.frees++;
    struct event *event = scene_add(scene, EVENT_FREE);
    event->call = CALL_FREE;
    event->block.address = address;
}

static void add_mapping(struct scene *scene, enum event_kind kind, uint64_t address, uint64_t size)
{
    struct event *event = scene_add(scene, kind);
    event->call = kind == EVENT_MAP ? CALL_MMAP : CALL_MUNMAP;
    event->flags = kind == EVENT_MAP ? EVENT_ANONYMOUS : 0;
    event->mapping.address = address;
    event->mapping.size = size;
}

void scene_map(struct scene *scene, uint64_t address, uint64_t size)
{
    add_mapping(scene, EVENT_MAP, address, size);
}

void scene_unmap(struct scene *scene, uint64_t address, uint64_t size)
{
    add_mapping(scene, EVENT_UNMAP, address, size);
}

void scene_lose(struct scene *scene, unsigned count)
{
    g_array_set_size(scene->events, scene->events->len - count);
    scene_add(scene, EVENT_LOST)->lost.count = count;
}

struct moment scene_moment(const struct scene *scene)
{
    return (struct moment){MOMENT_AFTER_START, scene->now_ns - SCENE_START_NS};
}

struct stream *scene_stream(struct scene *scene)
{
    close_stream(scene);
    scene->filter = filter_new(&scene->settings, scene->trace, scene->symbols);
    scene->filter->end_ns = scene->now_ns - SCENE_STEP_NS;
    scene->stream = stream_new(scene->trace, scene->filter);
    return scene->stream;
}

void scene_play(struct scene *scene)
{
    /* More than a stream delivers at once, and no multiple of that. */
    enum { BATCH = STREAM_BATCH + 7 };
    for (unsigned first = 0; first < scene->events->len; first += BATCH)
        stream_feed(scene->stream, &g_array_index(scene->events, struct event, first),
                    MIN(BATCH, scene->events->len - first));
    stream_finish(scene->stream);
}
