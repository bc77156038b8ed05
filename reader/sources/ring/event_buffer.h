/* One process image's events that are in order, and wait to be taken. */
#pragma once

#include <glib.h>

#include "reader/model/event.h"
#include "reader/sources/ring/timebase.h"

struct event_buffer {
    struct event *events; /* those from `taken` to `count` are waiting */
    size_t taken, count, capacity;
    uint32_t process;
    struct timebase timebase; /* its `last_ns` is the time of the next event to be added */
};

void event_buffer_clear(struct event_buffer *buffer);
void event_buffer_grow(struct event_buffer *buffer);

/* Whoever takes an event takes over its payload. This takes all that wait, and frees theirs. */
void event_buffer_discard(struct event_buffer *buffer);

/* Appends an event with only its time, process, thread and kind set. It may move at the next. */
static inline struct event *event_buffer_add(struct event_buffer *buffer, enum event_kind kind,
                                             uint32_t thread)
{
    if (G_UNLIKELY(buffer->count == buffer->capacity))
        event_buffer_grow(buffer);
    struct event *event = &buffer->events[buffer->count++];
    *event = (struct event){
        .time_ns = buffer->timebase.last_ns,
        .process = buffer->process,
        .thread = thread,
        .kind = kind,
    };
    return event;
}

static inline bool event_buffer_is_empty(const struct event_buffer *buffer)
{
    return buffer->taken == buffer->count;
}

/* The oldest that waits. */
static inline struct event *event_buffer_next(const struct event_buffer *buffer)
{
    return &buffer->events[buffer->taken];
}
