/* Mappings that were made after a loss of events. A ledger has none, so they are judged over the
 * time that is left, and apart from the heap. */
#pragma once

#include "reader/analyses/growth/rising_sites.h"
#include "reader/stream/stream.h"

struct late_mappings {
    struct stream *stream;
    struct level_history history;
    /* How many more bytes have gone than come, of mappings without a known site: in each of the
     * history's epochs, at the length that those had when it was last brought up to date. */
    int64_t forgotten[MOST_EPOCHS];
    uint64_t forgotten_epoch_ns;
    uint64_t last_step_ns;
};

void late_mappings_init(struct late_mappings *late, struct stream *stream);

/* Give it every step that changes mappings, or is of their events. Returns whether it has taken
 * the change. */
bool late_mappings_take(struct late_mappings *late, const struct step *step);

/* As find_rising_sites(). */
bool late_mappings_find_rising(struct late_mappings *late, struct folding *folding,
                               struct rising_sites *result);
