#include "reader/analyses/tasks.h"

#include "reader/base/containers.h"
#include "reader/model/payload.h"

struct scheduler {
    struct task *running;      /* or NULL */
    struct sleep_total *sleep; /* or NULL while it is awake */
    uint64_t since_ns;         /* the time before this is accounted for */
};

struct process_tasks {
    uint32_t gaps;
    bool paused;
    uint64_t ended_ns;
};

struct tasks {
    struct stream *stream;
    GPtrArray *all, *sleeps;
    GHashTable *task_set, *sleep_set;
    GArray *schedulers; /* struct scheduler, by thread */
    GArray *processes;  /* struct process_tasks, by id */
};

static struct scheduler *scheduler_of(const struct tasks *tasks, uint32_t thread)
{
    return &g_array_index(tasks->schedulers, struct scheduler, thread);
}

static struct process_tasks *process_of(const struct tasks *tasks, uint32_t id)
{
    return &g_array_index(tasks->processes, struct process_tasks, id);
}

const struct task *tasks_find(const struct tasks *tasks, uint32_t process, uint64_t id)
{
    return g_hash_table_lookup(tasks->task_set, &(struct task){.process = process, .id = id});
}

/* NULL for an id of 0. */
static struct task *task_of(struct tasks *tasks, const struct step *step, uint64_t id)
{
    const struct event *event = step->event;
    if (!id)
        return NULL;
    struct task *task = (struct task *)tasks_find(tasks, event->process, id);
    if (!task) {
        task = g_new(struct task, 1);
        *task = (struct task){
            .process = event->process,
            .id = id,
            .kind = NO_ID,
            .created_ns = event->time_ns,
            .thread = NO_ID,
        };
        g_ptr_array_add(tasks->all, task);
        g_hash_table_add(tasks->task_set, task);
    }
    task->shown |= (step->flags & STEP_SHOWN) != 0;
    return task;
}

static void replace_text(char **text, const struct event *event)
{
    g_free(*text);
    *text = g_strdup(payload_text(event->payload));
}

/* Schedulers. */

static void account(struct scheduler *scheduler, uint64_t time_ns)
{
    uint64_t passed_ns = time_ns - MIN(scheduler->since_ns, time_ns);
    if (scheduler->sleep)
        scheduler->sleep->total_ns += passed_ns;
    else if (scheduler->running && scheduler->running->state == TASK_PENDING)
        scheduler->running->busy_ns += passed_ns;
    scheduler->since_ns = time_ns;
}

static void idle(struct scheduler *scheduler, uint64_t time_ns)
{
    account(scheduler, time_ns);
    if (scheduler->running)
        scheduler->running->thread = NO_ID;
    scheduler->running = NULL;
    scheduler->sleep = NULL;
}

static void switch_to(struct tasks *tasks, struct task *task, const struct event *event)
{
    struct scheduler *scheduler = scheduler_of(tasks, event->thread);
    idle(scheduler, event->time_ns);
    if (!task)
        return;
    if (task->thread != NO_ID) {
        struct scheduler *last = scheduler_of(tasks, task->thread);
        account(last, event->time_ns);
        last->running = NULL;
    }
    scheduler->running = task;
    task->thread = event->thread;
    task->waits_on = NULL;
    task->runs++;
}

static struct sleep_total *begin_sleep(struct tasks *tasks, const struct event *event)
{
    const char *reason = payload_text(event->payload);
    struct sleep_total wanted = {.process = event->process,
                                 .reason = (char *)(reason ? reason : "")};
    struct sleep_total *sleep = g_hash_table_lookup(tasks->sleep_set, &wanted);
    if (!sleep) {
        sleep = g_memdup2(&wanted, sizeof wanted);
        sleep->reason = g_strdup(wanted.reason);
        g_ptr_array_add(tasks->sleeps, sleep);
        g_hash_table_add(tasks->sleep_set, sleep);
    }
    sleep->count++;
    return sleep;
}

static void idle_process(struct tasks *tasks, const struct event *event)
{
    const struct trace *trace = stream_trace(tasks->stream);
    for (uint32_t id = 0; tasks->all->len && id < tasks->schedulers->len; id++)
        if (trace_thread(trace, id)->process == event->process)
            idle(scheduler_of(tasks, id), event->time_ns);
}

/* Tasks. */

static void set_parent(struct task *task, struct task *parent)
{
    for (const struct task *above = parent; task->has_children && above; above = above->parent)
        if (above == task)
            return;
    if (parent && parent != task) {
        task->parent = parent;
        parent->has_children = true;
    }
}

static void end_task(const struct tasks *tasks, struct task *task, uint64_t time_ns)
{
    const struct process_tasks *process = process_of(tasks, task->process);
    task->ended_ns = time_ns;
    task->partial = process->gaps != task->gaps_before || process->paused || task->kind == NO_ID;
}

static void resolve(struct tasks *tasks, struct task *task, const struct event *event)
{
    if (task->state != TASK_PENDING)
        return;
    if (task->thread != NO_ID)
        account(scheduler_of(tasks, task->thread), event->time_ns);
    task->state = event->kind == EVENT_TASK_FAIL ? TASK_FAILED : TASK_RESOLVED;
    task->waits_on = NULL;
    replace_text(&task->failure, event);
    end_task(tasks, task, event->time_ns);
}

static void take_task_event(struct tasks *tasks, struct task *task, const struct step *step)
{
    const struct event *event = step->event;
    struct task *other = task_event_role(event) ? task_of(tasks, step, event->task.other) : NULL;
    switch (event->kind) {
    case EVENT_TASK_CREATE:
        task->kind = event->name_id;
        task->gaps_before = process_of(tasks, event->process)->gaps;
        replace_text(&task->label, event);
        set_parent(task, other);
        break;
    case EVENT_TASK_FORK:
        set_parent(task, other);
        break;
    case EVENT_TASK_WAIT:
        if (other)
            other->waits_on = task;
        break;
    case EVENT_TASK_READ:
        task->reads++;
        if (other && other->waits_on == task)
            other->waits_on = NULL;
        break;
    case EVENT_TASK_SIGNAL:
        task->signals++;
        break;
    case EVENT_TASK_SHOULD_RESOLVE:
        task->should_resolve = true;
        break;
    default:
        resolve(tasks, task, event);
    }
}

static void take_lifecycle(struct tasks *tasks, const struct event *event)
{
    struct scheduler *scheduler = scheduler_of(tasks, event->thread);
    struct process_tasks *process = process_of(tasks, event->process);
    if (event->kind == EVENT_LOST) {
        process->gaps++;
        idle(scheduler, scheduler->since_ns);
    } else if (event->kind == EVENT_MODE) {
        process->paused = event->mode.mode == MODE_PAUSED;
        process->gaps += process->paused;
        if (process->paused)
            idle_process(tasks, event);
    } else if (event->kind == EVENT_THREAD_EXIT) {
        idle(scheduler, event->time_ns);
    } else if (event_is(event, ENDS_PROCESS)) {
        process->ended_ns = event->time_ns;
        idle_process(tasks, event);
    }
}

static void take_step(struct tasks *tasks, const struct step *step)
{
    const struct event *event = step->event;
    struct scheduler *scheduler = scheduler_of(tasks, event->thread);
    if (step->flags & STEP_ALLOCATION && step->task) {
        struct task *task = task_of(tasks, step, step->task);
        task->allocations += step_allocations(step).blocks;
        task->bytes_allocated += step_allocations(step).bytes;
    } else if (event->kind == EVENT_TASK_SWITCH) {
        switch_to(tasks, task_of(tasks, step, event->task.id), event);
    } else if (event_is_of_task(event) && event->task.id) {
        take_task_event(tasks, task_of(tasks, step, event->task.id), step);
    } else if (event->kind == EVENT_SLEEP || event->kind == EVENT_WAKE) {
        account(scheduler, event->time_ns);
        scheduler->sleep = event->kind == EVENT_SLEEP ? begin_sleep(tasks, event) : NULL;
    } else if (event->kind == EVENT_LABEL && step->task) {
        replace_text(&task_of(tasks, step, step->task)->last_label, event);
    } else if (step_is_direct(step)) {
        take_lifecycle(tasks, event);
    }
}

static void take_steps(void *state, const struct step *steps, size_t count)
{
    struct tasks *tasks = state;
    const struct trace *trace = stream_trace(tasks->stream);
    if (!trace->has_user_events || steps->flags & STEP_OPENS_WINDOW)
        return;
    g_array_set_size(tasks->schedulers, trace->threads->len);
    g_array_set_size(tasks->processes, trace->processes->len);
    for (size_t i = 0; i < count; i++)
        take_step(tasks, &steps[i]);
}

void tasks_finish(struct tasks *tasks)
{
    uint64_t now_ns = stream_times(tasks->stream).to_ns;
    for (uint32_t id = 0; id < tasks->schedulers->len; id++)
        account(scheduler_of(tasks, id), now_ns);
    FOR_EACH_POINTER (struct task, task, tasks->all) {
        uint64_t ended_ns = process_of(tasks, task->process)->ended_ns;
        task->counts_every_call =
            !(stream_process_trust(tasks->stream, task->process).gaps & GAPS_SKIPPING_CALLS);
        if (task->state != TASK_PENDING)
            continue;
        end_task(tasks, task, ended_ns ? ended_ns : now_ns);
        task->partial |= trace_process(stream_trace(tasks->stream), task->process)->damaged;
    }
}

/* The tables. */

static void free_task(void *data)
{
    struct task *task = data;
    g_free(task->label);
    g_free(task->last_label);
    g_free(task->failure);
    g_free(task);
}

static guint hash_sleep(const void *key)
{
    const struct sleep_total *sleep = key;
    return g_str_hash(sleep->reason) + sleep->process;
}

static gboolean same_sleep(const void *left, const void *right)
{
    const struct sleep_total *a = left;
    const struct sleep_total *b = right;
    return a->process == b->process && g_str_equal(a->reason, b->reason);
}

static void free_sleep(void *data)
{
    g_free(((struct sleep_total *)data)->reason);
    g_free(data);
}

struct tasks *tasks_new(struct stream *stream)
{
    struct owner *owner = stream_owner(stream);
    struct tasks *tasks = owned_new(owner, struct tasks);
    *tasks = (struct tasks){
        .stream = stream,
        .all = owned_pointers(owner, free_task),
        .sleeps = owned_pointers(owner, free_sleep),
        .task_set = owned_table(owner, hash_two_words, same_two_words, NULL, NULL),
        .sleep_set = owned_table(owner, hash_sleep, same_sleep, NULL, NULL),
        .schedulers = owned_array(owner, sizeof(struct scheduler)),
        .processes = owned_array(owner, sizeof(struct process_tasks)),
    };
    stream_follow_spans(stream, &(struct span_observer){0});
    stream_add_consumer(stream, take_steps, tasks);
    return tasks;
}

const GPtrArray *tasks_all(const struct tasks *tasks)
{
    return tasks->all;
}

const GPtrArray *tasks_sleeps(const struct tasks *tasks)
{
    return tasks->sleeps;
}

const char *task_state_name(enum task_state state)
{
    static const char *const names[] = {
        [TASK_PENDING] = "pending",
        [TASK_RESOLVED] = "resolved",
        [TASK_FAILED] = "failed",
    };
    return names[state];
}
