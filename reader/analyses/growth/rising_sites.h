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
    uint64_t from_ns, to_ns;
};

struct rising_sites {
    uint64_t from_ns, to_ns; /* start-up, shutdown and an idle end say nothing, and are left out */
    GArray *stacks;          /* struct rising_stack, in no order; the caller frees it */
};

struct judging {
    struct forgotten_past past;
    uint64_t sample_interval; /* 0 if the levels are exact */
    struct folding *folding;
    /* Only where the floors are of a few moments, and not the least that was held: when the
     * program's work ended. */
    uint64_t moments_until_ns;
};

/* The times are 0, and the list empty, if too little of the history is left to judge. */
struct rising_sites find_rising_sites(const struct level_history *history,
                                      const struct judging *judging);
