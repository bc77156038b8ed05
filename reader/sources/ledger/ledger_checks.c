#include "reader/sources/ledger/ledger_checks.h"

#include "reader/base/containers.h"
#include "reader/base/units.h"

/* Calls go on after a ring has noted the end, in destructors and while a reader holds the exit. */
#define LONGEST_ENDING_NS (3600 * SECOND_NS)

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

/* 0 is a time that is yet to be stored. */
static bool is_impossible(uint64_t time_ns, const struct ledger_copy *copy,
                          const struct ring_view *view)
{
    uint64_t end_ns = view->checked.end ? view->checked.end_ns : 0;
    return time_ns &&
           (time_ns < copy->opened_ns || (end_ns && time_ns > end_ns + LONGEST_ENDING_NS));
}

bool ledger_times_are_impossible(const struct ledger_copy *copy, const struct ring_view *view)
{
    FOR_EACH (const struct ring_history_point, point, copy->points)
        if (is_impossible(point->time_ns, copy, view))
            return true;
    FOR_EACH_POINTER (const struct ring_census, census, copy->censuses)
        if (is_impossible(census->time_ns, copy, view))
            return true;
    return is_impossible(copy->peak_ns, copy, view) || is_impossible(copy->active_ns, copy, view);
}

static uint32_t count_lanes(const struct ring_view *view)
{
    uint32_t lanes = 0;
    for (uint32_t entry = 0, steps = 0; ring_view_next_lane(view, &entry, &steps);)
        lanes++;
    return lanes;
}

static uint64_t largest_size(const struct ledger_copy *copy)
{
    uint64_t largest = 0;
    FOR_EACH (const struct ledger_sum, sum, copy->sums)
        largest = MAX(largest, sum->largest);
    return largest;
}

/* The most that was under way at the end. One account may have such a call, and another not. */
static struct amount half_counted(const struct ledger_copy *copy, const struct ring_view *view)
{
    struct amount calls = {0};
    uint64_t largest = largest_size(copy);
    uint32_t entry = 0, steps = 0;
    for (const struct ring_lane_row *row; (row = ring_view_next_lane(view, &entry, &steps));)
        if (row->half_counted || view->header->laneless_events)
            amount_add(&calls,
                       (struct amount){.blocks = 1, .bytes = MAX(largest, row->half_counted)});
    return calls;
}

static uint64_t distance_from_level(const struct ledger_copy *copy)
{
    return distance(copy->live.bytes, (uint64_t)MAX(copy->level, 0));
}

bool ledger_sums_disagree(const struct ledger_copy *copy, const struct ring_view *view)
{
    uint64_t leeway = half_counted(copy, view).bytes;
    /* A peak is declared between a lane's calls, but may be amid another lane's. */
    uint64_t lanes = count_lanes(view);
    uint64_t leeway_at_peak = lanes > 1 ? lanes * largest_size(copy) : 0;
    /* Rows hold at least the level, but for the bytes of a range that two threads save at once. */
    bool has_ranges = false;
    FOR_EACH (const struct ledger_sum, sum, copy->sums)
        has_ranges |= ring_row_key_unpack(sum->key).is_range;
    if (copy->at_peak.bytes < copy->peak_bytes && !has_ranges)
        leeway_at_peak = 0;
    return distance_from_level(copy) > leeway + copy->slack ||
           distance(copy->at_peak.bytes, copy->peak_bytes) > leeway_at_peak + copy->slack;
}

bool ledger_disagrees_with_lanes(const struct ledger_copy *copy, const struct ring_view *view)
{
    struct amount under_way = half_counted(copy, view);
    struct ring_sums totals = ring_view_sum_totals(view);
    uint64_t frees =
        copy->allocated.blocks - copy->live.blocks + copy->unknown_frees - copy->unseen_frees;
    return distance(copy->allocated.blocks, totals.allocations) > under_way.blocks ||
           distance(copy->allocated.bytes, totals.bytes_allocated) > under_way.bytes ||
           /* A realloc may also have come upon a block that was freed unseen. */
           distance(frees, totals.frees) > 2 * under_way.blocks;
}
