#include "reader/analyses/growth/late_mappings.h"

#include "reader/base/containers.h"

struct late_process {
    struct owner *owner;
    uint64_t lost_ns, last_step_ns;
    struct level_history history;
    /* How many more bytes have gone than come, of mappings without a known site: in each of the
     * history's epochs, at the length that those had when it was last brought up to date. */
    int64_t forgotten[MOST_EPOCHS];
    uint64_t forgotten_epoch_ns;
};

struct late_mappings {
    struct stream *stream;
    GHashTable *processes; /* struct late_process, by id */
};

static void free_process(void *process)
{
    owner_free(((struct late_process *)process)->owner);
}

struct late_mappings *late_mappings_new(struct stream *stream)
{
    struct owner *owner = stream_owner(stream);
    struct late_mappings *late = owned_new(owner, struct late_mappings);
    *late = (struct late_mappings){stream, owned_table(owner, NULL, NULL, NULL, free_process)};
    return late;
}

/* NULL if it has lost no mappings. One whose id has been given to another is forgotten. */
static struct late_process *process_of(struct late_mappings *late, uint32_t id)
{
    uint64_t lost_ns = stream_coverage(late->stream, id).mappings_lost_ns;
    struct late_process *process =
        lost_ns ? g_hash_table_lookup(late->processes, GUINT_TO_POINTER(id)) : NULL;
    if (!lost_ns || (process && process->lost_ns == lost_ns))
        return process;
    struct owner *owner = owner_new();
    process = owned_new(owner, struct late_process);
    process->owner = owner;
    process->lost_ns = lost_ns;
    level_history_init(owner, &process->history);
    process->forgotten_epoch_ns = process->history.epoch_ns;
    g_hash_table_insert(late->processes, GUINT_TO_POINTER(id), process);
    return process;
}

static void merge_as_the_history_has(struct late_process *process)
{
    int64_t *forgotten = process->forgotten;
    for (; process->forgotten_epoch_ns < process->history.epoch_ns;
         process->forgotten_epoch_ns *= 2)
        for (size_t i = 0; i < MOST_EPOCHS; i++)
            forgotten[i] = i < MOST_EPOCHS / 2 ? forgotten[2 * i] + forgotten[2 * i + 1] : 0;
}

/* An unmapping has a step for each known piece, and then one for the whole call. */
static int64_t forgotten_in(const struct step *step)
{
    const struct event *event = step->event;
    if (event->call == CALL_MREMAP || step->flags & STEP_ADDS_MAPPING)
        return 0;
    if (event->kind != EVENT_UNMAP)
        return step->flags & STEP_REMOVES_MAPPING ? 0 : -(int64_t)event->mapping.size;
    return step->flags & STEP_REMOVES_MAPPING ? -(int64_t)step->removed.bytes
                                              : (int64_t)event->mapping.size;
}

bool late_mappings_take(struct late_mappings *late, const struct step *step)
{
    const struct event *event = step->event;
    struct late_process *process = process_of(late, event->process);
    if (!process)
        return false;
    struct level_history *history = &process->history;
    level_history_reach(history, MAX(process->lost_ns, stream_window_start(late->stream)),
                        event->time_ns);
    merge_as_the_history_has(process);
    if (history->next_epoch_ns)
        process->forgotten[history->closed_count] += forgotten_in(step);

    bool adds = step->flags & STEP_ADDS_MAPPING;
    if (!(step->flags & STEP_CHANGES_MAPPED) ||
        (adds ? event->time_ns : step->released.time_ns) <= process->lost_ns)
        return false;
    if (adds)
        level_history_add(history, event->stack, step->added, event->time_ns);
    else
        level_history_remove(history, step->released.stack, step->removed,
                             event->call == CALL_MREMAP, event->time_ns);
    process->last_step_ns = event->time_ns;
    return true;
}

bool late_mappings_can_be_judged(const struct filter *filter)
{
    return !filter->selects_blocks && !filter->settings.threads;
}

static int64_t forgotten_until(struct late_process *process, uint64_t time_ns)
{
    merge_as_the_history_has(process);
    int64_t sum = 0;
    for (uint64_t i = 0; i < (time_ns - process->history.start_ns) / process->history.epoch_ns; i++)
        sum += process->forgotten[i];
    return sum;
}

/* A quiet thread's events may begin later than its process's. */
static uint64_t last_empty_ns(const struct level_history *history, uint32_t stack)
{
    const struct stack_levels *levels = site_table_find(&history->stacks, stack);
    unsigned epoch = 0;
    while (!levels->closed[epoch + 1].floor.bytes)
        epoch++;
    return history->start_ns + epoch * history->epoch_ns;
}

static void add_rises(GArray *rises, struct late_process *process, struct folding *folding)
{
    struct rising_sites sites =
        find_rising_sites(&process->history, &(struct judging){.folding = folding});
    /* A steady cache seems to gain as much as it gives back of what it mapped before the loss. */
    int64_t forgotten = sites.to_ns ? forgotten_until(process, sites.to_ns) : 0;
    FOR_EACH (struct rising_stack, rising, sites.stacks) {
        rising->from_ns = MAX(sites.from_ns, last_empty_ns(&process->history, rising->stack));
        if ((int64_t)rising->gained.bytes / 2 > forgotten)
            g_array_append_vals(rises, rising, 1);
    }
    g_array_unref(sites.stacks);
}

GArray *late_mappings_find_rising(struct late_mappings *late, struct folding *folding)
{
    GArray *rises = g_array_new(false, false, sizeof(struct rising_stack));
    if (!late_mappings_can_be_judged(stream_filter(late->stream)))
        return rises;
    GHashTableIter each;
    struct late_process *process;
    g_hash_table_iter_init(&each, late->processes);
    while (g_hash_table_iter_next(&each, NULL, (void **)&process)) {
        level_history_rest(&process->history, process->last_step_ns,
                           stream_times(late->stream).to_ns);
        add_rises(rises, process, folding);
    }
    return rises;
}
