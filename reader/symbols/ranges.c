#include "reader/symbols/ranges.h"

GArray *ranges_new(void)
{
    return g_array_new(false, false, sizeof(struct range));
}

void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint64_t value)
{
    struct range range = {.start = start, .end = end, .value = value};
    g_array_append_val(ranges, range);
}

static int by_start(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void ranges_sort(GArray *ranges)
{
    g_array_sort(ranges, by_start); /* stable */
    uint64_t reach = 0;
    for (guint i = 0; i < ranges->len; i++) {
        struct range *range = &g_array_index(ranges, struct range, i);
        reach = MAX(reach, range->end);
        range->reach = reach;
    }
}

const struct range *ranges_find_next(const GArray *ranges, uint64_t address,
                                     const struct range *found)
{
    const struct range *first = (const struct range *)ranges->data;
    for (const struct range *after = found; after != first && after[-1].reach > address; after--)
        if (after[-1].end > address)
            return after - 1;
    return NULL;
}

const struct range *ranges_find(const GArray *ranges, uint64_t address)
{
    const struct range *all = (const struct range *)ranges->data;
    size_t first = 0;
    size_t end = ranges->len;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (all[middle].start <= address)
            first = middle + 1;
        else
            end = middle;
    }
    return end ? ranges_find_next(ranges, address, all + end) : NULL;
}
