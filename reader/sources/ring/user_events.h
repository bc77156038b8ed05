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
    GHashTable *sums;  /* likewise: what was last said of each struct ring_counter */
};

/* False, with nothing added, if the record is damaged. */
bool user_event_add(struct user_event_map *map, struct event_buffer *events, uint32_t thread,
                    const struct ring_record *record, uint32_t stack);

/* Adds an EVENT_COUNTER_SUM for `all` counters, or each whose sum has changed since its last, at
 * `time_ns` or later. False if their list is damaged. */
bool user_events_add_sums(struct user_event_map *map, struct event_buffer *events, uint32_t thread,
                          uint64_t time_ns, bool all);
