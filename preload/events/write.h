/* Writes a program's own events to the calling thread's lane. */
#pragma once

#include "preload/events/names.h"
#include "preload/events/values.h"
#include "preload/record.h"

struct own_event {
    enum own_kind kind;
    struct registered_name *name; /* or NULL */
    uint64_t first, second;       /* see enum own_kind */
    uint16_t turn;
    const struct walk_origin *origin; /* for a stack, or NULL */

    /* Its payload is either of these. */
    const struct measured_values *values;
    const void *bytes;
    size_t size;
};

extern _Atomic(libtrace_clock *) program_clock;

/* For any event, in any state of the thread and the process. */
void own_event_write(const struct own_event *event);

/* The rest is for the commonest events, whose cost is little more than the clock's. */

enum brief_way { WRITE_BRIEFLY, WRITE_SLOWLY, WRITE_NOTHING };

/* A change of mode is announced on the slow way, before anything is written or dropped. */
static inline enum brief_way choose_way(void)
{
    if (!thread_is_ready())
        return WRITE_SLOWLY;
    uint32_t word = atomic_load_explicit(&process->ring.header->mode_word, memory_order_relaxed);
    if (__builtin_expect(word != this_thread.lane->writer.mode_word, 0))
        return WRITE_SLOWLY;
    if (ring_mode_in(word) == MODE_PAUSED)
        return WRITE_NOTHING;
    bool unusual = this_thread.lanes_entered ||
                   atomic_load_explicit(&program_clock, memory_order_relaxed) != NULL;
    return __builtin_expect(unusual, 0) ? WRITE_SLOWLY : WRITE_BRIEFLY;
}
