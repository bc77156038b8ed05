#include "reader/exports/tracks/task_tracks.h"

#include "reader/base/containers.h"

enum { MOST_ARROWS = 8 };

/* Kept only while it is pending, running or within a span. */
struct drawn_task {
    uint64_t id;
    uint32_t process;
    char *name;
    struct track *track; /* or NULL */
    bool has_life;       /* that track's outermost slice is its life */
    bool pending;
    struct scheduler *scheduler; /* where it is running, or NULL */
    uint64_t signals[MOST_ARROWS];
    size_t signal_count;
};

struct scheduler {
    struct track *thread;
    struct drawn_task *running; /* or NULL */
    struct track *sleep;        /* a spare track, or NULL while it is awake */
};

struct process_tasks {
    GHashTable *tasks;      /* struct drawn_task, by id */
    GHashTable *schedulers; /* struct scheduler, by thread */
};

struct task_tracks {
    struct canvas *canvas;
    GPtrArray *processes; /* struct process_tasks or NULL, by id */
};

static void free_task(void *data)
{
    g_free(((struct drawn_task *)data)->name);
    g_free(data);
}

static void free_process(void *data)
{
    struct process_tasks *process = data;
    if (!process)
        return;
    g_hash_table_unref(process->schedulers);
    g_hash_table_unref(process->tasks);
    g_free(process);
}

static struct process_tasks *process_of(struct task_tracks *tracks, uint32_t id)
{
    void **slot = table_slot(tracks->processes, id);
    if (!*slot) {
        struct process_tasks *process = *slot = g_new(struct process_tasks, 1);
        process->tasks = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_task);
        process->schedulers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    }
    return *slot;
}

static struct drawn_task *find_task(struct task_tracks *tracks, uint32_t process, uint64_t id)
{
    return g_hash_table_lookup(process_of(tracks, process)->tasks, &id);
}

static struct drawn_task *task_of(struct task_tracks *tracks, uint32_t process, uint64_t id)
{
    struct drawn_task *task = find_task(tracks, process, id);
    if (!task) {
        task = g_new(struct drawn_task, 1);
        *task = (struct drawn_task){.id = id, .process = process, .name = g_strdup("task")};
        g_hash_table_insert(process_of(tracks, process)->tasks, &task->id, task);
    }
    return task;
}

static struct scheduler *scheduler_of(struct task_tracks *tracks, uint32_t process, uint32_t thread)
{
    GHashTable *schedulers = process_of(tracks, process)->schedulers;
    struct scheduler *scheduler = g_hash_table_lookup(schedulers, GUINT_TO_POINTER(thread));
    if (!scheduler) {
        scheduler = g_new0(struct scheduler, 1);
        scheduler->thread = canvas_thread(tracks->canvas, thread);
        g_hash_table_insert(schedulers, GUINT_TO_POINTER(thread), scheduler);
    }
    return scheduler;
}

static struct track *track_of_task(const struct task_tracks *tracks, struct drawn_task *task)
{
    if (!task->track)
        task->track =
            canvas_take_spare_track(tracks->canvas, canvas_process(tracks->canvas, task->process));
    return task->track;
}

/* Lets go of what the task no longer needs, which may be the task itself. */
static void tidy(struct task_tracks *tracks, struct drawn_task *task, uint64_t time_ns)
{
    if (task->has_life && !task->pending && track_depth(task->track) == 1) {
        draw_end(tracks->canvas, task->track, time_ns);
        task->has_life = false;
    }
    if (task->track && !track_depth(task->track))
        canvas_return_spare_track(g_steal_pointer(&task->track));
    if (!task->track && !task->pending && !task->scheduler)
        g_hash_table_remove(process_of(tracks, task->process)->tasks, &task->id);
}

/* Schedulers. `cut` says why something ends early, or is NULL. */

static void end_turn(struct task_tracks *tracks, struct scheduler *scheduler, uint64_t time_ns,
                     const char *cut)
{
    struct drawn_task *task = g_steal_pointer(&scheduler->running);
    if (!task)
        return;
    detail_text(tracks->canvas, "cut", cut);
    draw_end(tracks->canvas, scheduler->thread, time_ns);
    task->scheduler = NULL;
    tidy(tracks, task, time_ns);
}

static void wake(const struct task_tracks *tracks, struct scheduler *scheduler, uint64_t time_ns,
                 const char *cut)
{
    if (!scheduler->sleep)
        return;
    detail_text(tracks->canvas, "cut", cut);
    draw_end(tracks->canvas, scheduler->sleep, time_ns);
    canvas_return_spare_track(g_steal_pointer(&scheduler->sleep));
}

static void idle(struct task_tracks *tracks, struct scheduler *scheduler, uint64_t time_ns,
                 const char *cut)
{
    wake(tracks, scheduler, time_ns, cut);
    end_turn(tracks, scheduler, time_ns, cut);
}

static void idle_process(struct task_tracks *tracks, uint32_t process, uint64_t time_ns,
                         enum span_cut cut)
{
    GHashTableIter schedulers;
    g_hash_table_iter_init(&schedulers, process_of(tracks, process)->schedulers);
    for (void *scheduler; g_hash_table_iter_next(&schedulers, NULL, &scheduler);)
        idle(tracks, scheduler, time_ns, span_cut_name(cut));
}

static void begin_sleep(const struct task_tracks *tracks, struct scheduler *scheduler,
                        const struct step *step)
{
    struct canvas *canvas = tracks->canvas;
    wake(tracks, scheduler, step->event->time_ns, NULL);
    scheduler->sleep = canvas_take_spare_track(canvas, scheduler->thread->process);
    detail_text(canvas, "reason", payload_text(step->event->payload));
    detail_number(canvas, "tid", (uint64_t)trace_thread(canvas->trace, step->event->thread)->tid);
    draw_begin(canvas, scheduler->sleep, mark_of_step(canvas, step, "scheduler", "sleep"));
}

static void receive_signals(struct drawn_task *task, struct mark *mark)
{
    mark->flows_in = task->signals;
    mark->flow_in_count = task->signal_count;
    task->signal_count = 0;
}

static void switch_task(struct task_tracks *tracks, struct scheduler *scheduler,
                        const struct step *step)
{
    const struct event *event = step->event;
    idle(tracks, scheduler, event->time_ns, NULL);
    if (!event->task.id)
        return;
    /* A scheduler need not say that a thread has left a task before another takes it up. */
    const struct drawn_task *before = find_task(tracks, event->process, event->task.id);
    if (before && before->scheduler)
        end_turn(tracks, before->scheduler, event->time_ns, NULL);

    struct drawn_task *task = task_of(tracks, event->process, event->task.id);
    struct mark mark = mark_of_step(tracks->canvas, step, "turn", task->name);
    receive_signals(task, &mark);
    detail_number(tracks->canvas, "task", task->id);
    draw_begin(tracks->canvas, scheduler->thread, mark);
    task->scheduler = scheduler;
    scheduler->running = task;
}

/* Tasks. */

static void add_task_details(struct canvas *canvas, const struct event *event)
{
    detail_number(canvas, "task", event->task.id);
    if (task_event_role(event) && event->task.other)
        detail_number(canvas, task_event_role(event), event->task.other);
    if (event_text_role(event))
        detail_text(canvas, event_text_role(event), payload_text(event->payload));
}

static void create_task(struct task_tracks *tracks, const struct step *step)
{
    const struct event *event = step->event;
    struct canvas *canvas = tracks->canvas;
    struct drawn_task *task = task_of(tracks, event->process, event->task.id);
    const char *kind = trace_name(canvas->trace, event->name_id)->text;
    const char *label = payload_text(event->payload);
    g_free(task->name);
    task->name = g_strdup(label && *label ? label : kind);
    task->pending = true;
    if (task->track)
        return;
    task->has_life = true;
    add_task_details(canvas, event);
    detail_text(canvas, "kind", kind);
    draw_begin(canvas, track_of_task(tracks, task), mark_of_step(canvas, step, "task", task->name));
}

static void mark_task_event(struct task_tracks *tracks, const struct step *step)
{
    const struct event *event = step->event;
    struct canvas *canvas = tracks->canvas;
    struct drawn_task *task = find_task(tracks, event->process, event->task.id);
    struct mark mark = mark_of_step(canvas, step, "scheduler", event_kind_name(event->kind));
    bool ends = task && (event->kind == EVENT_TASK_RESOLVE || event->kind == EVENT_TASK_FAIL);
    if (ends)
        receive_signals(task, &mark);
    if (task && event->kind == EVENT_TASK_SIGNAL && step->flags & STEP_SHOWN &&
        task->signal_count < MOST_ARROWS)
        mark.flow_out = task->signals[task->signal_count++] = canvas_new_flow(canvas);
    add_task_details(canvas, event);
    draw_instant(canvas, canvas_thread(canvas, event->thread), mark);
    if (ends) {
        task->pending = false;
        tidy(tracks, task, event->time_ns);
    }
}

static void end_process(struct task_tracks *tracks, uint32_t id, uint64_t time_ns,
                        enum span_cut cut)
{
    idle_process(tracks, id, time_ns, cut);
    GHashTableIter tasks;
    g_hash_table_iter_init(&tasks, process_of(tracks, id)->tasks);
    for (struct drawn_task *task; g_hash_table_iter_next(&tasks, NULL, (void **)&task);) {
        if (task->has_life) {
            detail_text(tracks->canvas, "cut", span_cut_name(cut));
            draw_end(tracks->canvas, task->track, time_ns);
            canvas_return_spare_track(task->track);
        }
    }
    g_clear_pointer(table_slot(tracks->processes, id), free_process);
}

static void take_lifecycle(struct task_tracks *tracks, const struct event *event)
{
    bool is_loss = event->kind == EVENT_LOST;
    if (is_loss && !trace_thread(tracks->canvas->trace, event->thread)->tid)
        idle_process(tracks, event->process, event->time_ns, SPAN_CUT_BY_LOSS);
    else if (is_loss || event->kind == EVENT_THREAD_EXIT)
        idle(tracks, scheduler_of(tracks, event->process, event->thread), event->time_ns,
             is_loss ? span_cut_name(SPAN_CUT_BY_LOSS) : NULL);
    else if (event->kind == EVENT_MODE && event->mode.mode == MODE_PAUSED)
        idle_process(tracks, event->process, event->time_ns, SPAN_CUT_BY_PAUSE);
    else if (event->kind == EVENT_EXEC || event->kind == EVENT_PROCESS_EXIT)
        end_process(tracks, event->process, event->time_ns, SPAN_NO_END);
}

void task_tracks_take(struct task_tracks *tracks, const struct step *step)
{
    const struct event *event = step->event;
    if (event->kind == EVENT_TASK_SWITCH)
        switch_task(tracks, scheduler_of(tracks, event->process, event->thread), step);
    else if (event->kind == EVENT_SLEEP)
        begin_sleep(tracks, scheduler_of(tracks, event->process, event->thread), step);
    else if (event->kind == EVENT_WAKE)
        wake(tracks, scheduler_of(tracks, event->process, event->thread), event->time_ns, NULL);
    else if (event->kind == EVENT_TASK_CREATE && event->task.id)
        create_task(tracks, step);
    else if (event_is_of_task(event))
        mark_task_event(tracks, step);
    else if (*table_slot(tracks->processes, event->process))
        take_lifecycle(tracks, event);
}

void task_tracks_finish(struct task_tracks *tracks, uint64_t time_ns)
{
    for (uint32_t id = 0; id < tracks->processes->len; id++)
        if (g_ptr_array_index(tracks->processes, id))
            end_process(tracks, id, time_ns, SPAN_STILL_OPEN);
}

struct track *task_tracks_place_span(struct task_tracks *tracks, const struct span *span,
                                     uint64_t time_ns)
{
    if (span->task)
        return track_of_task(tracks, task_of(tracks, span->process, span->task));
    /* A thread's own span meets a turn only where both are being cut. */
    struct scheduler *scheduler = scheduler_of(tracks, span->process, span->thread);
    end_turn(tracks, scheduler, time_ns, span_cut_name(span->cut));
    return scheduler->thread;
}

void task_tracks_leave_span(struct task_tracks *tracks, const struct span *span)
{
    if (span->task)
        tidy(tracks, task_of(tracks, span->process, span->task), span->end_ns);
}

struct task_tracks *task_tracks_new(struct canvas *canvas)
{
    struct owner *owner = stream_owner(canvas->stream);
    struct task_tracks *tracks = owned_new(owner, struct task_tracks);
    *tracks = (struct task_tracks){canvas, owned_pointers(owner, free_process)};
    return tracks;
}
