/* Merges one ring's lanes by their stamps, and hands their records to a translator.
 *
 * Merging goes in rounds. A round first fixes a horizon and then delivers what is stamped up to it,
 * so an event that was published too late for it cannot be one that a delivered event depends on.
 */
#pragma once

#include "reader/sources/ring/live_samples.h"

struct merger {
    const struct ring_file *file;
    struct translator *translator;
    struct lanes lanes;
    struct live_samples samples; /* of a ring that had wrapped when it was opened */
    GPtrArray *pending;          /* lanes that are within a call that may release something */
    uint64_t round_horizon;
    uint64_t fetched_horizon; /* no block that is still to be copied has an earlier stamp */
    uint64_t laneless_counted, laneless_reported;
    bool may_have_grown;     /* it was live when its blocks were last copied */
    bool avoids_fast_decode; /* for the test that compares the two ways */
    bool damaged;
};

void merger_init(struct merger *merger, const struct ring_file *file, struct translator *translator,
                 bool is_recorder);
void merger_clear(struct merger *merger);

/* `horizon` is a stamp. The rows must have been read before it was: see lanes_read_rows(). */
void merger_begin_round(struct merger *merger, uint64_t horizon);

/* Appends events until there are `wanted`. False once the round has no more; it has then also
 * reported as lost those that the rows had counted, and that did not come. */
bool merger_fill(struct merger *merger, size_t wanted);

/* Also reports the losses before blocks that are later than the round, which merger_fill() leaves
 * to the round that reads those. */
void merger_report_all_losses(struct merger *merger);

/* For a process that has ended within a realloc or a timed free, whose record would have come
 * afterwards: if the block was none that the ledger knew, that call is delivered as a free. */
void merger_deliver_fatal_frees(struct merger *merger);
