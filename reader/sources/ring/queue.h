/* A priority queue for merging. It is consulted for nearly every event, so it is inline. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct queued {
    uint64_t key;
    void *item;
};

/* Zeroed, it is empty. The smallest key is at entries[0]. */
struct queue {
    struct queued *entries;
    size_t count, capacity;
};

static inline void queue_clear(struct queue *queue)
{
    g_free(queue->entries);
    *queue = (struct queue){0};
}

static inline void queue_push(struct queue *queue, uint64_t key, void *item)
{
    if (queue->count == queue->capacity) {
        queue->capacity = MAX(4, 2 * queue->capacity);
        queue->entries = g_renew(struct queued, queue->entries, queue->capacity);
    }
    size_t at = queue->count++;
    for (; at > 0 && key < queue->entries[(at - 1) / 2].key; at = (at - 1) / 2)
        queue->entries[at] = queue->entries[(at - 1) / 2];
    queue->entries[at] = (struct queued){key, item};
}

static inline void queue_replace_first(struct queue *queue, struct queued entry)
{
    struct queued *entries = queue->entries;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
        child += child + 1 < queue->count && entries[child + 1].key < entries[child].key;
        if (entry.key <= entries[child].key)
            break;
        entries[at] = entries[child];
    }
    entries[at] = entry;
}

static inline void queue_drop_first(struct queue *queue)
{
    queue->count--;
    queue_replace_first(queue, queue->entries[queue->count]);
}

/* The smallest key after the first. */
static inline uint64_t queue_second_key(const struct queue *queue)
{
    uint64_t left = queue->count > 1 ? queue->entries[1].key : UINT64_MAX;
    uint64_t right = queue->count > 2 ? queue->entries[2].key : UINT64_MAX;
    return MIN(left, right);
}
