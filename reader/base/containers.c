#include "reader/base/containers.h"

#include <string.h>

#include "reader/base/order.h"

static int larger_key_first(const void *left, const void *right, void *offset)
{
    return larger_first(G_STRUCT_MEMBER(uint64_t, left, *(size_t *)offset),
                        G_STRUCT_MEMBER(uint64_t, right, *(size_t *)offset));
}

static int smaller_key_first(const void *left, const void *right, void *offset)
{
    return -larger_key_first(left, right, offset);
}

void array_sort_ascending(GArray *array, size_t key_offset)
{
    g_array_sort_with_data(array, smaller_key_first, &key_offset);
}

void array_sort_descending(GArray *array, size_t key_offset)
{
    g_array_sort_with_data(array, larger_key_first, &key_offset);
}

void array_sort_unique(GArray *array, GCompareFunc compare,
                       void (*join)(void *kept, const void *repeat))
{
    size_t size = g_array_get_element_size(array);
    unsigned kept = 0;
    g_array_sort(array, compare);
    for (unsigned i = 0; i < array->len; i++) {
        const char *next = array->data + i * size;
        if (!kept || compare(array->data + (kept - 1) * size, next) != 0)
            memmove(array->data + kept++ * size, next, size);
        else if (join)
            join(array->data + (kept - 1) * size, next);
    }
    g_array_set_size(array, kept);
}

guint hash_two_words(const void *key)
{
    const uint64_t *words = key;
    uint64_t sum = words[0] + words[1] * UINT64_C(0x9e3779b97f4a7c15);
    return (guint)(sum ^ sum >> 32);
}

gboolean same_two_words(const void *left, const void *right)
{
    return memcmp(left, right, 2 * sizeof(uint64_t)) == 0;
}
