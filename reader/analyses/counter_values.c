#include "reader/analyses/counter_values.h"

#include "reader/base/containers.h"
#include "reader/model/payload.h"

static guint hash_sum(const void *key)
{
    const struct counter_sum *sum = key;
    return g_str_hash(sum->command) * 31 + sum->name;
}

static gboolean same_sum(const void *left, const void *right)
{
    const struct counter_sum *a = left;
    const struct counter_sum *b = right;
    return a->name == b->name && g_str_equal(a->command, b->command);
}

static struct counter_sum *sum_of(struct counter_values *counters, const struct event *event)
{
    struct counter_sum key = {trace_process(counters->trace, event->process)->command,
                              event->name_id, .only_rises = true};
    return set_intern(counters->sums, &key, sizeof key);
}

static int64_t value_before(const struct event *event)
{
    return (int64_t)((uint64_t)event->counter.value - (uint64_t)event->counter.added);
}

static struct counter_value *value_of(struct counter_values *counters, const struct event *event)
{
    struct counter_value *counter = g_hash_table_lookup(counters->values, event_name_key(event));
    if (counter)
        return counter;
    counter = g_new(struct counter_value, 1);
    *counter = (struct counter_value){
        .process = event->process, .name = event->name_id, .gaps_before = SIZE_MAX};
    /* A child goes on from its parent's value, which the parent has been credited with. */
    if (trace_process(counters->trace, event->process)->origin == ORIGIN_FORK)
        counter->start = counter->highest =
            payload_inherited_value(event->payload, value_before(event));
    g_hash_table_insert(counters->values, event_name_key(event), counter);
    return counter;
}

static size_t gaps_of(const struct counter_values *counters, uint32_t process)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(counters->gaps, GUINT_TO_POINTER(process)));
}

/* The sum of one that only rises is said again after every gap. */
bool counter_value_is_known(const struct counter_values *counters,
                            const struct counter_value *counter)
{
    return !counter->is_level || counter->gaps_before == gaps_of(counters, counter->process);
}

/* The sum follows the values and not the additions, of which some may have been lost. */
static void take_update(struct counter_values *counters, const struct event *event)
{
    struct counter_sum *sum = sum_of(counters, event);
    bool rises = event->flags & EVENT_ADDED && event->counter.added >= 0;
    sum->only_rises &= rises;
    struct counter_value *counter = value_of(counters, event);
    counter->is_level |= !rises;
    if (event->flags & EVENT_VALUE_UNKNOWN)
        return;
    counter->value = event->counter.value;
    counter->gaps_before = gaps_of(counters, event->process);
    if (event->kind == EVENT_COUNTER_SUM && value_before(event) < counter->start) {
        sum->added += (uint64_t)counter->start - (uint64_t)value_before(event);
        counter->start = value_before(event);
    }
    if (counter->value > counter->highest) {
        sum->added += (uint64_t)counter->value - (uint64_t)counter->highest;
        counter->highest = counter->value;
    }
}

/* A sum cannot tell whose additions it has. */
static bool is_update(const struct counter_values *counters, const struct event *event)
{
    if (event->kind == EVENT_COUNTER_SUM)
        return !stream_filter(counters->stream)->settings.threads;
    return event->kind == EVENT_COUNTER && stream_takes_thread(counters->stream, event->thread);
}

/* A change of mode may stand for several, so any can hide a pause if there has been one. */
static bool is_gap(const struct counter_values *counters, const struct event *event)
{
    if (event->kind == EVENT_MODE)
        return stream_coverage(counters->stream, event->process).modes & 1U << MODE_PAUSED;
    return event->kind == EVENT_LOST && stream_takes_thread(counters->stream, event->thread);
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    struct counter_values *counters = state;
    if (!counters->trace->has_user_events)
        return;
    for (const struct step *step = steps; step < steps + count; step++) {
        const struct event *event = step->event;
        if (is_update(counters, event))
            take_update(counters, event);
        else if (is_gap(counters, event))
            g_hash_table_insert(counters->gaps, GUINT_TO_POINTER(event->process),
                                GSIZE_TO_POINTER(gaps_of(counters, event->process) + 1));
    }
}

static gboolean is_of_merged_process(G_GNUC_UNUSED void *key, void *counter, void *merge)
{
    return merge_takes_process(merge, ((struct counter_value *)counter)->process);
}

static gboolean is_merged_process(void *process, G_GNUC_UNUSED void *gaps, void *merge)
{
    return merge_takes_process(merge, GPOINTER_TO_UINT(process));
}

static void follow_merge(void *state, const struct merge *merge)
{
    struct counter_values *counters = state;
    g_hash_table_foreach_remove(counters->values, is_of_merged_process, (void *)merge);
    g_hash_table_foreach_remove(counters->gaps, is_merged_process, (void *)merge);
}

struct counter_values *counter_values_new(struct stream *stream)
{
    struct owner *owner = stream_owner(stream);
    struct counter_values *counters = owned_new(owner, struct counter_values);
    *counters = (struct counter_values){
        .stream = stream,
        .trace = stream_trace(stream),
        .values = owned_table(owner, NULL, NULL, NULL, g_free),
        .gaps = owned_table(owner, NULL, NULL, NULL, NULL),
        .sums = owned_table(owner, hash_sum, same_sum, g_free, NULL),
    };
    stream_add_consumer(stream, follow_steps, counters);
    stream_follow_merges(stream, follow_merge, counters);
    return counters;
}
