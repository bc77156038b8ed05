#include "reader/inspect/address_range.h"

#include <stdlib.h>

GArray *address_ranges_new(void)
{
    return g_array_new(false, false, sizeof(struct address_range));
}

void address_ranges_add(GArray *ranges, uint64_t start, uint64_t size)
{
    g_array_append_vals(ranges, &(struct address_range){start, start + size}, 1);
}

bool address_ranges_contain(const GArray *ranges, uint64_t address)
{
    for (guint i = 0; i < ranges->len; i++)
        if (address_range_contains(g_array_index(ranges, struct address_range, i), address))
            return true;
    return false;
}

static int compare_with_range(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const uint64_t *bounds = element;
    return address < bounds[0] ? -1 : address >= bounds[1];
}

const void *address_ranges_search(const GArray *sorted, uint64_t address)
{
    return sorted->len ? bsearch(&address, sorted->data, sorted->len,
                                 g_array_get_element_size((GArray *)sorted), compare_with_range)
                       : NULL;
}
