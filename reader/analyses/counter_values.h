/* Where the programs' own counters stand. */
#pragma once

#include "reader/stream/stream.h"

struct counter_value {
    uint32_t process, name;
    int64_t value;
    size_t gaps_before;     /* how many its process had had when the value was last seen */
    bool is_level;          /* it has been set or lowered */
    int64_t start, highest; /* the rise between these is in the sum */
};

/* What all the processes of a program have added to a counter, ended ones included. */
struct counter_sum {
    const char *command;
    uint32_t name;
    uint64_t added;
    bool only_rises; /* if not, it is a level, and `added` means nothing */
};

struct counter_values {
    const struct stream *stream;
    const struct trace *trace;
    GHashTable *values; /* struct counter_value, by event_name_key() */
    GHashTable *gaps;   /* by process, the number of its losses and pauses */
    GHashTable *sums;   /* a set of struct counter_sum */
};

/* Becomes a consumer of the stream, which owns it. */
struct counter_values *counter_values_new(struct stream *stream);

/* False if it may have changed unseen since. */
bool counter_value_is_known(const struct counter_values *counters,
                            const struct counter_value *counter);
