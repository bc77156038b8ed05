/* What the environment asked for when the program started. A forked child keeps it. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "ringbuf/format/vocabulary.h"

struct settings {
    _Atomic enum trace_mode mode; /* follows later changes, for a forked child to start in */
    uint32_t sample_bytes;
    enum trace_clock clock;
    uint64_t size; /* see ring_size() */
    uint64_t budget;
    uint32_t depth;
    bool use_libunwind, python, latency, free_stacks, keep, has_recorder;
    bool folder_is_default;
    char folder[PATH_MAX]; /* absolute; empty if it is too long */
};

extern struct settings settings;

static inline bool settings_remove_ring_at_end(void)
{
    return !settings.keep && !settings.has_recorder;
}

/* A bad value gets a warning, and its default. `environment` may be NULL. */
void settings_read(char *const *environment);
