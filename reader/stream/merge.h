/* Keeps a reader's memory flat beside a service whose workers come and go. Processes that ended
 * long ago are merged into one sum for each program, which is an ended process like any other, with
 * one thread. Threads that ended long ago are merged into one thread of their process, which takes
 * over the blocks and mappings that they left. The merged ids are then given to new ones.
 *
 * So where this is used, whatever keeps anything by process or by thread must follow the merges. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "reader/stream/step.h"

struct stream;

/* By id: the sum that takes it in, or the id itself if it stays. */
struct merge {
    const uint32_t *process_heirs, *thread_heirs;
    uint32_t process_count, thread_count;
};

static inline bool merge_takes_process(const struct merge *merge, uint32_t id)
{
    return merge->process_heirs[id] != id;
}

static inline bool merge_takes_thread(const struct merge *merge, uint32_t id)
{
    return merge->thread_heirs[id] != id;
}

static inline void block_follow_merge(struct block *block, const struct merge *merge)
{
    if (merge_takes_thread(merge, block->thread))
        block->thread = merge->thread_heirs[block->thread];
}

/* Moves what it has for the merged ids to their heirs, or drops it. The trace still has both. */
typedef void merge_follower(void *state, const struct merge *merge);
void stream_follow_merges(struct stream *stream, merge_follower *follow, void *state);

/* Call both between the batches of a live source. They seldom have anything to do. The second also
 * sets the trace's `forgets_thread_names`. */
void stream_merge_old_processes(struct stream *stream);
void stream_merge_old_threads(struct stream *stream);
