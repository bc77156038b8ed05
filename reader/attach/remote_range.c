#include "reader/attach/remote_range.h"

GArray *remote_ranges_new(void)
{
    return g_array_new(false, false, sizeof(struct remote_range));
}

void remote_ranges_add(GArray *ranges, uint64_t start, uint64_t size)
{
    g_array_append_vals(ranges, &(struct remote_range){start, start + size}, 1);
}

bool remote_ranges_contain(const GArray *ranges, uint64_t address)
{
    for (guint i = 0; i < ranges->len; i++)
        if (remote_range_contains(g_array_index(ranges, struct remote_range, i), address))
            return true;
    return false;
}
