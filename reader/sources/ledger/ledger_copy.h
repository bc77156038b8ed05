/* A ring's ledger as it was at one moment, copied without stopping its writer. */
#pragma once

#include <glib.h>

#include "reader/model/estimate.h"
#include "ringbuf/format/ledger.h"
#include "ringbuf/read/view.h"

/* The sum of the rows with one key. Samples are not weighted here. */
struct ledger_sum {
    uint64_t key;
    uint64_t smallest, largest; /* no block's size is outside these */
    struct amount allocated, live, at_peak;
};

struct ledger_copy {
    GArray *sums;        /* struct ledger_sum, by key */
    GArray *points;      /* struct ring_history_point, with spikes, oldest first */
    GPtrArray *censuses; /* struct ring_census; oldest first; if asked for */
    struct amount allocated, live, at_peak; /* of all the sums */

    /* As in struct ring_ledger. */
    uint64_t peak_bytes, peak_ns, slack;
    uint64_t opened_ns, active_ns, closed_ns;
    uint64_t missed_allocations, unknown_frees, unseen_frees;
    int64_t level;
    bool is_from_start;

    uint32_t highest_peak_mark; /* that any row has saved under */
    bool damaged;
};

/* `copy_mark` is the header's in a writable mapping, or NULL if the writer has ended. Without it a
 * running writer's rows are each read at a moment of their own. */
void ledger_copy_take(struct ledger_copy *copy, const struct ring_view *view, ring_ref ledger,
                      _Atomic uint32_t *copy_mark, bool with_censuses);
void ledger_copy_clear(struct ledger_copy *copy);
