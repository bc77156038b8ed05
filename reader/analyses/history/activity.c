#include "reader/analyses/history/activity.h"

#include <string.h>

#include "reader/analyses/history/slicing.h"

void activity_clear(struct activity *activity)
{
    g_free(activity->cells);
    *activity = (struct activity){0};
}

struct activity activity_copy(const struct activity *activity)
{
    return (struct activity){g_memdup2(activity->cells, activity->count * sizeof *activity->cells),
                             activity->count, activity->count};
}

static uint32_t first_cell_from(const struct activity *activity, uint32_t slice)
{
    uint32_t low = 0;
    for (uint32_t high = activity->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (activity->cells[middle].slice < slice)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct activity_cell *activity_find_or_insert(struct activity *activity, uint32_t slice)
{
    g_assert(slice < MOST_SLICES);
    uint32_t index = first_cell_from(activity, slice);
    if (index < activity->count && activity->cells[index].slice == slice)
        return &activity->cells[index];
    if (activity->count == activity->capacity) {
        activity->capacity = MAX(1, 2 * activity->capacity);
        activity->cells = g_renew(struct activity_cell, activity->cells, activity->capacity);
    }
    struct activity_cell *cell = &activity->cells[index];
    memmove(cell + 1, cell, (activity->count++ - index) * sizeof *cell);
    *cell = (struct activity_cell){.slice = slice};
    return cell;
}

static void add_cell(struct activity_cell *sum, const struct activity_cell *part)
{
    amount_add(&sum->allocated, part->allocated);
    amount_add(&sum->alive, part->alive);
    amount_add(&sum->change, part->change);
    amount_add(&sum->since_peak, part->since_peak);
}

void activity_add(struct activity *sum, const struct activity *part, bool with_alive)
{
    for (uint32_t i = 0; i < part->count; i++) {
        struct activity_cell cell = part->cells[i];
        if (!with_alive)
            cell.alive = (struct amount){0};
        add_cell(activity_at(sum, cell.slice), &cell);
    }
}

void activity_merge_pairs(struct activity *activity)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < activity->count; i++) {
        struct activity_cell cell = activity->cells[i];
        cell.slice /= 2;
        if (count && activity->cells[count - 1].slice == cell.slice)
            add_cell(&activity->cells[count - 1], &cell);
        else
            activity->cells[count++] = cell;
    }
    activity->count = count;
}
