/* Seeded streams that use every kind of event and every table, and a way to compare traces. */
#pragma once

#include "reader/model/event.h"
#include "reader/model/trace.h"

/* Adds `count` events to `events` (of struct event), and whatever they need to `trace`. */
void random_trace_grow(struct trace *trace, GArray *events, GRand *random, unsigned count);

/* Ends the processes, and gives the frames symbols. */
void random_trace_finish(struct trace *trace, GRand *random);

/* Texts that hold every field, with strings in place of their ids. The caller frees them. */
char *describe_tables(const struct trace *trace);
char *describe_event(const struct trace *trace, const struct event *event);

/* Makes the event's payload, if it has one, last until the test program ends. */
void keep_payload(struct event *event);
