/* The live samples that a ring keeps outside its blocks, as events. They stand in for allocations
 * whose records may have been overwritten. */
#pragma once

#include "reader/sources/ring/translator.h"

struct live_sample {
    uint64_t address, size;
    uint64_t stamp, time_ns;
    uint32_t thread_number;
    int32_t tid;
    uint32_t stack;
    uint8_t call, level;
};

/* Those that were live at one moment, oldest first. Zeroed, there are none. */
struct live_samples {
    GArray *samples; /* struct live_sample */
    guint next;      /* the first that has not been added */
};

/* Finds none in a ring that was never sampled. */
struct live_samples live_samples_read(struct translator *translator);
void live_samples_clear(struct live_samples *live);

/* For merging them in at their own times. The stamp is UINT64_MAX once none is left. */
uint64_t live_samples_next_stamp(const struct live_samples *live);
void live_samples_add_next(struct live_samples *live, struct translator *translator);

/* Appends all that are live now, in place of all earlier ones: a loss may have taken a free. */
void live_samples_restate(struct translator *translator);
