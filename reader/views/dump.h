/* Every shown event, one to a line. */
#pragma once

#include "reader/base/wall_clock.h"
#include "reader/stream/stream.h"
#include "reader/views/stacks.h"

enum dump_time { DUMP_TIME_ELAPSED, DUMP_TIME_MONOTONIC, DUMP_TIME_WALL };

/* The state of either consumer below. */
struct dump {
    struct output *out;
    const struct stream *stream;
    struct symbols *symbols;
    enum dump_time time;
    struct stack_printer *stacks; /* NULL to leave them out */
    struct wall_clock wall_clock; /* starts as zeros */
};

step_consumer dump_as_text;
step_consumer dump_as_json;
