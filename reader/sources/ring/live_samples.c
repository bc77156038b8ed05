#include "reader/sources/ring/live_samples.h"

#include "reader/base/containers.h"
#include "ringbuf/read/samples.h"

struct listing {
    struct code_map *code;
    GArray *samples;
};

static void take_sample(void *context, const struct ring_sample *sample, const uint32_t *frames)
{
    struct listing *listing = context;
    struct live_sample listed = {
        .address = sample->address,
        .size = sample->size,
        .stamp = sample->stamp,
        .time_ns = sample->time_ns,
        .thread_number = sample->thread,
        .tid = sample->tid,
        .stack = code_map_stack(listing->code, frames, sample->depth),
        .call = sample->call < CALL_COUNT ? sample->call : CALL_NONE,
        .level = sample->level,
    };
    g_array_append_val(listing->samples, listed);
}

static bool has_been_sampled(const struct translator *translator)
{
    return translator->view->header->modes_used & 1U << MODE_SAMPLED;
}

struct live_samples live_samples_read(struct translator *translator)
{
    if (!has_been_sampled(translator))
        return (struct live_samples){0};
    struct listing listing = {&translator->code,
                              g_array_new(false, false, sizeof(struct live_sample))};
    translator->damaged |= !ring_view_each_sample(translator->view, take_sample, &listing);
    array_sort_ascending(listing.samples, offsetof(struct live_sample, stamp));
    return (struct live_samples){.samples = listing.samples};
}

void live_samples_clear(struct live_samples *live)
{
    g_clear_pointer(&live->samples, g_array_unref);
}

static const struct live_sample *sample_at(const struct live_samples *live, guint index)
{
    g_assert(index < live->samples->len);
    return &g_array_index(live->samples, struct live_sample, index);
}

static void add_sample(struct translator *translator, const struct live_sample *sample)
{
    uint32_t thread =
        thread_map_find_for_sample(&translator->threads, sample->thread_number, sample->tid);
    struct event *event = event_buffer_add(&translator->events, EVENT_LIVE_SAMPLE, thread);
    event->call = sample->call;
    event->flags = (uint8_t)(sample->level << EVENT_SAMPLE_SHIFT);
    event->stack = sample->stack;
    event->block.address = sample->address;
    event->block.size = sample->size;
}

uint64_t live_samples_next_stamp(const struct live_samples *live)
{
    return live->samples && live->next < live->samples->len ? sample_at(live, live->next)->stamp
                                                            : UINT64_MAX;
}

void live_samples_add_next(struct live_samples *live, struct translator *translator)
{
    const struct live_sample *sample = sample_at(live, live->next++);
    timebase_reach(&translator->events.timebase, ring_view_time(translator->view, sample->time_ns));
    add_sample(translator, sample);
}

void live_samples_restate(struct translator *translator)
{
    struct live_samples live = live_samples_read(translator);
    if (!live.samples)
        return;
    /* One without a block says that the list starts anew. */
    event_buffer_add(&translator->events, EVENT_LIVE_SAMPLE, translator->threads.main_thread);
    for (guint i = 0; i < live.samples->len; i++)
        add_sample(translator, sample_at(&live, i));
    live_samples_clear(&live);
}
