/* What is often done with GLib's arrays and sets, and takes more than one call there. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

/* Loops in which `item`, a `type *`, is each element of a GArray, or of a GPtrArray, in turn. The
 * array must not grow meanwhile. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are declared */
#define FOR_EACH(type, item, array)                                                               \
    for (type *item = (type *)(array)->data; item && item < (type *)(array)->data + (array)->len; \
         item++)
#define FOR_EACH_POINTER(type, item, array)                                 \
    for (type * item, **at_##item = (type **)(array)->pdata;                \
         at_##item && at_##item < (type **)(array)->pdata + (array)->len && \
         (item = *at_##item, 1);                                            \
         at_##item++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline GArray *array_with_index(GArray *array, uint32_t index)
{
    return G_LIKELY(index < array->len) ? array : g_array_set_size(array, index + 1);
}

/* The place for `id` in an array of elements that start as zeros, or in one of pointers. Each grows
 * to have that place, which may move the others. */
#define array_slot(array, type, id) (&g_array_index(array_with_index(array, id), type, id))

static inline void **table_slot(GPtrArray *table, uint32_t id)
{
    if (G_UNLIKELY(id >= table->len))
        g_ptr_array_set_size(table, (int)id + 1);
    return &table->pdata[id];
}

/* Stable sorts by a uint64_t, which lies at this offset in each element. */
void array_sort_ascending(GArray *array, size_t key_offset);
void array_sort_descending(GArray *array, size_t key_offset);

/* Sorts, and keeps the first of those that compare equal. The others are given to `join`, unless
 * that is NULL. */
void array_sort_unique(GArray *array, GCompareFunc compare,
                       void (*join)(void *kept, const void *repeat));

/* The set's member that equals `key`. If it has none, a copy is added, which is for g_free(). */
static inline void *set_intern(GHashTable *set, const void *key, size_t size)
{
    void *member = g_hash_table_lookup(set, key);
    if (!member)
        g_hash_table_add(set, member = g_memdup2(key, size));
    return member;
}

/* For tables whose keys start with two uint64_t, and are equal if those are. */
guint hash_two_words(const void *key);
gboolean same_two_words(const void *left, const void *right);
