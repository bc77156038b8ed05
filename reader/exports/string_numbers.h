/* Numbers for strings, for formats that write each string once and refer to it later. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "reader/base/owner.h"

static inline GHashTable *string_numbers_new(struct owner *owner)
{
    return owned_table(owner, g_str_hash, g_str_equal, g_free, NULL);
}

/* Sets `*number`, which counts from 1 in the order of first use. True if this is the first use. */
static inline bool string_numbers_add(GHashTable *numbers, const char *text, unsigned *number)
{
    *number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, text));
    if (*number)
        return false;
    *number = g_hash_table_size(numbers) + 1;
    g_hash_table_insert(numbers, g_strdup(text), GUINT_TO_POINTER(*number));
    return true;
}
