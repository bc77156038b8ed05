/* The levels of some processes' stacks, from steps. Those of a ledger name only the largest stacks,
 * so its censuses have a history of their own. */
#pragma once

#include "reader/analyses/growth/rising_sites.h"
#include "reader/stream/stream.h"

/* A ledger's falls come before its rises, so floors are lowered only once its moment is over. */
struct series {
    struct level_history history;
    GArray *unsettled; /* uint32_t: stacks that a ledger has taken from at `unsettled_ns` */
    uint64_t unsettled_ns, last_step_ns;
};

struct trends {
    struct series all, censuses;
    uint64_t start_ns; /* they begin here, or with the window if that is later */
};

void trends_init(struct trends *trends, struct owner *owner);
void trends_restart(struct trends *trends, uint64_t start_ns);
void trends_copy(struct trends *empty, const struct trends *trends);
void trends_follow(struct trends *trends, const struct stream *stream, const struct step *step);

/* Nothing has changed from the last step to `present_ns`. */
struct rising_sites trends_judge(struct trends *trends, const struct judging *judging,
                                 uint64_t present_ns);
