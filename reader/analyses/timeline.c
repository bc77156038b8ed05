#include "reader/analyses/timeline.h"

#include <string.h>

enum { FIRST_WIDTH_NS = 1000 };

struct timeline {
    struct stream *stream;
    bool lost_mappings;
    bool waits_for_window;
    uint64_t width_ns;
    uint64_t next_point_ns;
    unsigned count;
    struct timeline_point open; /* follows the others; its `last` are the levels now */
    struct timeline_point points[TIMELINE_CAPACITY];
};

/* Extends `point` by the one that follows it. */
static void timeline_point_append(struct timeline_point *point, const struct timeline_point *next)
{
    point->end_ns = next->end_ns;
    for (size_t kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        point->highest[kind] = MAX(point->highest[kind], next->highest[kind]);
        point->last[kind] = next->last[kind];
    }
    point->allocations += next->allocations;
    point->frees += next->frees;
    point->bytes_allocated += next->bytes_allocated;
}

static void open_point(struct timeline *timeline, uint64_t start_ns)
{
    struct timeline_point *open = &timeline->open;
    open->start_ns = start_ns;
    open->end_ns = start_ns + MIN(timeline->width_ns, UINT64_MAX - start_ns);
    memcpy(open->highest, open->last, sizeof open->last);
    open->allocations = open->frees = open->bytes_allocated = 0;
    timeline->next_point_ns = open->end_ns;
}

static void halve_points(struct timeline *timeline)
{
    timeline->count /= 2;
    timeline->width_ns *= 2;
    for (size_t i = 0; i < timeline->count; i++) {
        timeline->points[i] = timeline->points[2 * i];
        timeline_point_append(&timeline->points[i], &timeline->points[2 * i + 1]);
    }
}

static void reach(struct timeline *timeline, uint64_t time_ns)
{
    if (timeline->waits_for_window)
        return;
    if (!timeline->next_point_ns)
        open_point(timeline, stream_times(timeline->stream).from_ns);
    while (timeline->next_point_ns < time_ns) {
        timeline->points[timeline->count++] = timeline->open;
        if (timeline->count == TIMELINE_CAPACITY)
            halve_points(timeline);
        open_point(timeline, timeline->next_point_ns);
    }
}

static inline void set_level(struct timeline_point *point, enum memory_kind kind, uint64_t bytes)
{
    point->last[kind] = bytes;
    point->highest[kind] = MAX(point->highest[kind], bytes);
}

static void follow_rare_step(struct timeline *timeline, const struct step *step)
{
    if (step->flags & STEP_OPENS_WINDOW) {
        timeline->waits_for_window = false;
        open_point(timeline, step->event->time_ns);
    } else if (step->flags & STEP_CHANGES_MAPPED) {
        set_level(&timeline->open, MEMORY_MAPPED, step->levels.all);
    } else if (step->flags & STEP_SETS_RSS) {
        set_level(&timeline->open, MEMORY_RSS, step->levels.all);
    } else if (step->flags & STEP_FREE) {
        timeline->open.frees += step_frees(step);
    } else if (step->event->kind == EVENT_LOST) {
        timeline->lost_mappings |= (step->event->flags & EVENT_MAY_BE_MAPPINGS) != 0;
    }
}

static void follow_steps(void *state, const struct step *steps, size_t count)
{
    struct timeline *timeline = state;
    struct timeline_point *open = &timeline->open;
    for (const struct step *step = steps; step < steps + count; step++) {
        if (G_UNLIKELY(step->event->time_ns > timeline->next_point_ns))
            reach(timeline, step->event->time_ns);
        if (G_UNLIKELY(!(step->flags & STEP_CHANGES_HEAP))) {
            follow_rare_step(timeline, step);
            continue;
        }
        set_level(open, MEMORY_HEAP, step->levels.all);
        if (step->flags & STEP_FREE) /* a realloc may free a block that is unknown */
            open->frees += MAX(step->removed.blocks, 1);
        if (step->flags & STEP_ALLOCATION) {
            open->allocations += step->added.blocks;
            open->bytes_allocated += step->added.bytes;
        }
    }
}

struct timeline *timeline_new(struct stream *stream)
{
    struct timeline *timeline = owned_new(stream_owner(stream), struct timeline);
    timeline->stream = stream;
    timeline->waits_for_window = stream_filter(stream)->settings.from.base != MOMENT_UNSET;
    timeline->width_ns = FIRST_WIDTH_NS;
    stream_add_consumer_of(stream, OF_HEAP_OVER_TIME, follow_steps, timeline);
    return timeline;
}

GArray *timeline_points(struct timeline *timeline, unsigned most)
{
    GArray *points = g_array_new(false, false, sizeof(struct timeline_point));
    if (!timeline->next_point_ns || !most)
        return points;
    uint64_t now_ns = stream_times(timeline->stream).to_ns;
    reach(timeline, now_ns);
    struct timeline_point open = timeline->open;
    open.end_ns = CLAMP(now_ns, open.start_ns, open.end_ns);

    size_t count = timeline->count + 1;
    for (size_t i = 0; i < count; i++) {
        const struct timeline_point *point = i < timeline->count ? &timeline->points[i] : &open;
        if (i * MIN(most, count) / count == points->len)
            g_array_append_vals(points, point, 1);
        else
            timeline_point_append(&g_array_index(points, struct timeline_point, points->len - 1),
                                  point);
    }
    return points;
}

bool timeline_knows_mapped(const struct timeline *timeline)
{
    return !timeline->lost_mappings &&
           !(stream_trust(timeline->stream).gaps & (GAP_SAMPLED | GAP_COUNTERS | GAP_PAUSED));
}

void timeline_set_points(struct timeline *timeline, const GArray *points)
{
    if (!points->len)
        return;
    g_assert(points->len == timeline->count + 1);
    memcpy(timeline->points, points->data, timeline->count * sizeof *timeline->points);
    timeline->open = g_array_index(points, struct timeline_point, timeline->count);
}
