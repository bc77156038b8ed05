#include "reader/sources/ring/event_buffer.h"

void event_buffer_clear(struct event_buffer *buffer)
{
    event_buffer_discard(buffer);
    g_free(buffer->events);
}

void event_buffer_grow(struct event_buffer *buffer)
{
    buffer->capacity = MAX(16, 2 * buffer->capacity);
    buffer->events = g_renew(struct event, buffer->events, buffer->capacity);
}

void event_buffer_discard(struct event_buffer *buffer)
{
    g_assert(buffer->taken <= buffer->count);
    for (; !event_buffer_is_empty(buffer); buffer->taken++)
        if (event_is_user_event(event_buffer_next(buffer)))
            g_free((void *)event_buffer_next(buffer)->payload);
}
