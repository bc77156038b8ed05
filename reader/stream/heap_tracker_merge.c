/* What merges of processes and of threads have in common: telling all who keep their ids. */
#include "reader/base/containers.h"
#include "reader/stream/heap_tracker.h"

void heap_tracker_merge(struct heap_tracker *heap_tracker, const struct merge *merge)
{
    /* First, since it ends spans, and a follower may keep their threads. */
    if (heap_tracker->spans)
        spans_follow_merge(heap_tracker->spans, merge);
    FOR_EACH (const struct follower, follower, heap_tracker->followers)
        follower->follow(follower->state, merge);
    for (uint32_t id = 0; id < merge->thread_count; id++)
        if (merge_takes_thread(merge, id))
            g_array_index(heap_tracker->threads, struct followed_thread, id) =
                (struct followed_thread){0};
    trace_release(heap_tracker->trace, merge->process_heirs, merge->thread_heirs);
}
