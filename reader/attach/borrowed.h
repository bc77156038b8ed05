/* A stopped thread that is made to work for the reader. From its first step on it is in the code of
 * runner.h, and finds its own way back if the reader stops caring. */
#pragma once

#include "reader/attach/target.h"

struct borrowed {
    struct target *target;
    const struct stopped_process *process;
    const struct stopped_thread *thread;
    uint64_t frame;
    bool has_mask; /* its signals are blocked from outside */
    uint64_t signal_mask;
    uint64_t code; /* where it makes system calls; 0 before the first */
};

/* Nothing has changed yet that the process could see. */
bool borrowed_begin(struct borrowed *borrowed, GError **error);

/* Has it map private memory, at `*address` unless that is 0. */
bool borrowed_map(struct borrowed *borrowed, uint64_t *address, size_t size, int protection,
                  GError **error);

/* Maps the target's `runner` and `work_area`, unless it has them. */
bool borrowed_map_runner(struct borrowed *borrowed, GError **error);

/* Once the stop ends, it will make the calls in the work area. */
bool borrowed_send_off(struct borrowed *borrowed, GError **error);
