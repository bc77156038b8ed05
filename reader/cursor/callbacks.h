/* Presents events to a cursor's callbacks, in the structures of <libtrace/cursor.h>. */
#pragma once

#include "reader/cursor/include/libtrace/cursor.h"
#include "reader/stream/spans.h"

struct callbacks {
    void (*allocation)(const struct libtrace_cursor_allocation *, void *);
    void (*lifecycle)(const struct libtrace_cursor_lifecycle *, void *);
    void (*span)(const struct libtrace_cursor_span *, void *);
    void (*counter)(const struct libtrace_cursor_counter *, void *);
    void (*event)(const struct libtrace_cursor_event *, void *);
    void (*loss)(const struct libtrace_cursor_loss *, void *);
    void *allocation_data, *lifecycle_data, *span_data, *counter_data, *event_data, *loss_data;

    const struct trace *trace;
    struct spans *spans;
    bool reads_self;
    uint32_t stack; /* of the allocation that is being presented */
    uint64_t made;
};

void callbacks_init(struct callbacks *callbacks, const struct trace *trace, bool reads_self);
void callbacks_clear(struct callbacks *callbacks);

/* False if the event is sure to make no callback. */
bool callbacks_may_want(const struct callbacks *callbacks, const struct event *event);

/* Every event must be taken, wanted or not. */
void callbacks_take(struct callbacks *callbacks, const struct event *event);

/* In a cursor on this process, sets whether this thread's allocations go unrecorded, and returns
 * what was set before. */
bool mute_if(bool reads_self, bool muted);
