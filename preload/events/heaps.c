/* The blocks of arenas and pools. */
#include "preload/events/api.h"
#include "preload/events/write.h"

static void write_to_heap(libtrace_event heap, struct user_event *event)
{
    event->name = name_of(heap);
    if (event->name)
        user_event_write(event);
}

void events_heap_alloc(libtrace_event heap, const void *block, size_t size)
{
    const struct walk_origin origin = WALK_ORIGIN();
    if (block)
        write_to_heap(heap, &(struct user_event){.kind = USER_HEAP_ALLOC,
                                                 .first = (uintptr_t)block,
                                                 .second = size,
                                                 .origin = &origin});
}

void events_heap_free(libtrace_event heap, const void *block)
{
    if (block)
        write_to_heap(heap,
                      &(struct user_event){.kind = USER_HEAP_FREE, .first = (uintptr_t)block});
}

void events_heap_reset(libtrace_event heap)
{
    write_to_heap(heap, &(struct user_event){.kind = USER_HEAP_RESET});
}
