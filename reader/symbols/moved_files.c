#include "reader/symbols/moved_files.h"

static GMutex lock;
static GHashTable *places; /* a module's path -> GQueue of char */

static int compare_paths(const void *a, const void *b)
{
    return g_strcmp0(a, b);
}

void moved_files_add(const char *path, const char *seen_at)
{
    g_mutex_lock(&lock);
    if (!places)
        places = g_hash_table_new(g_str_hash, g_str_equal);
    GQueue *known = g_hash_table_lookup(places, path);
    if (!known) {
        known = g_queue_new();
        g_hash_table_insert(places, g_strdup(path), known);
    }
    if (!g_queue_find_custom(known, seen_at, compare_paths))
        g_queue_push_head(known, g_strdup(seen_at));
    g_mutex_unlock(&lock);
}

GPtrArray *moved_files_of(const char *path)
{
    GPtrArray *found = g_ptr_array_new();
    g_mutex_lock(&lock);
    const GQueue *known = places ? g_hash_table_lookup(places, path) : NULL;
    for (const GList *link = known ? known->head : NULL; link; link = link->next)
        g_ptr_array_add(found, link->data);
    g_mutex_unlock(&lock);
    return found;
}
