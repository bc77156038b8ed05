/* Turns the records of a program's own events into events. */
#pragma once

#include "reader/base/owner.h"
#include "reader/model/trace.h"
#include "reader/sources/ring/event_buffer.h"
#include "ringbuf/read/decoder.h"

struct user_event_map {
    struct owner *owner;
    struct trace *trace;
    const struct ring_view *view;
    GHashTable *names; /* the trace's, by their ring_refs; NULL until there is one */
    uint64_t *turns;   /* likewise; see USER_TURN_SLOTS */
};

/* False, with nothing added, if the record is damaged. */
bool user_event_add(struct user_event_map *map, struct event_buffer *events, uint32_t thread,
                    const struct ring_record *record, uint32_t stack);
