/* Judges from a history of levels which call sites keep growing. */
#pragma once

#include "reader/analyses/code/folding.h"
#include "reader/analyses/growth/level_history.h"

/* Where a sampled ring has wrapped, the past holds only the blocks that survive. Those of a steady
 * cache are all young, so it seems to rise of late, and a site has more to prove. */
struct forgotten_past {
    bool exists;
    int64_t frees; /* of blocks whose sites are unknown; negative if they could not be counted */
};

struct rising_stack {
    uint32_t stack;
    struct amount gained; /* its part of what its site gained */
    uint64_t held_bytes;  /* its last floor */
};

struct rising_sites {
    uint64_t from_ns, to_ns; /* start-up, shutdown and an idle end say nothing, and are left out */
    GArray *stacks;          /* struct rising_stack, in no order; the caller frees it */
};

/* False if too little of the history is left to judge. `sample_interval` is 0 for exact levels. */
bool find_rising_sites(const struct level_history *history, struct forgotten_past past,
                       uint64_t sample_interval, struct folding *folding,
                       struct rising_sites *result);
