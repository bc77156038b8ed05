/* Recognizes a container that multiplies its size, as a vector or a hash table does. Its steps come
 * ever more rarely, so a long quiet does not show that it has stopped: only an overdue step does.
 */
#pragma once

#include "reader/analyses/growth/level_history.h"

struct resize_bounds {
    unsigned last_busy;   /* it may be freed after this epoch, in a shutdown */
    unsigned count;       /* of the closed epochs */
    double present;       /* in epochs; it may be far past those */
    uint64_t least_block; /* smaller ones are seen only by chance */
};

/* The first epoch whose floor has the latest step, if it still grows; otherwise 0. */
unsigned epoch_of_latest_resize(const struct stack_levels *site, struct resize_bounds bounds);
