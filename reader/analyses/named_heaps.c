#include "reader/analyses/named_heaps.h"

static void free_heap(void *data)
{
    g_hash_table_unref(((struct named_heap *)data)->sizes);
    g_free(data);
}

void named_heaps_init(struct owner *owner, struct named_heaps *heaps)
{
    heaps->all = owned_pointers(owner, free_heap);
    heaps->index = owned_table(owner, NULL, NULL, NULL, NULL);
}

static struct named_heap *heap_of(struct named_heaps *heaps, const struct event *event)
{
    void *key = event_name_key(event);
    struct named_heap *heap = g_hash_table_lookup(heaps->index, key);
    if (!heap) {
        heap = g_new(struct named_heap, 1);
        *heap = (struct named_heap){
            .process = event->process,
            .name = event->name_id,
            .sizes = g_hash_table_new(NULL, NULL),
        };
        g_ptr_array_add(heaps->all, heap);
        g_hash_table_insert(heaps->index, key, heap);
    }
    return heap;
}

void named_heaps_count(struct named_heaps *heaps, const struct event *event)
{
    struct named_heap *heap = heap_of(heaps, event);
    if (event->kind == EVENT_HEAP_RESET) {
        heap->frees += g_hash_table_size(heap->sizes);
        gauge_remove(&heap->bytes, heap->bytes.level);
        g_hash_table_remove_all(heap->sizes);
        return;
    }
    /* An allocation at a live address replaces the block that was there. */
    void *address = GSIZE_TO_POINTER(event->block.address);
    void *size;
    if (g_hash_table_steal_extended(heap->sizes, address, NULL, &size)) {
        gauge_remove(&heap->bytes, GPOINTER_TO_SIZE(size));
        heap->frees += event->kind == EVENT_HEAP_FREE;
    }
    if (event->kind == EVENT_HEAP_ALLOC) {
        g_hash_table_insert(heap->sizes, address, GSIZE_TO_POINTER(event->block.size));
        gauge_add(&heap->bytes, event->block.size, event->time_ns);
        heap->allocations++;
        heap->bytes_allocated += event->block.size;
    }
}

void named_heaps_follow_merge(struct named_heaps *heaps, const struct merge *merge)
{
    for (unsigned i = heaps->all->len; i--;) {
        const struct named_heap *heap = heaps->all->pdata[i];
        if (!merge_takes_process(merge, heap->process))
            continue;
        struct event named = {.process = heap->process, .name_id = heap->name};
        g_hash_table_remove(heaps->index, event_name_key(&named));
        g_ptr_array_remove_index_fast(heaps->all, i);
    }
}
