/* How a ring source lets an inspector look into its processes. */
#pragma once

#include "reader/sources/ring/rss_probe.h"

/* It is its owner's first member. */
struct ring_inspector {
    /* Asked often, for each open ring. */
    bool (*is_due)(struct ring_inspector *self, struct ring_reader *reader);

    /* Called once for a ring that is due. It gives its results to ring_reader_add_finding(). */
    void (*inspect)(struct ring_inspector *self, struct ring_reader *reader);

    /* Asked after each probe of the open rings (struct ring_reader), which last as long as it does.
     * With `is_last`, no round follows. */
    bool (*tree_is_due)(struct ring_inspector *self, const GPtrArray *readers,
                        const struct rss_probe *probe, bool is_last);
    void (*inspect_tree)(struct ring_inspector *self);

    /* Ends early if a ring becomes due, or at a signal. */
    void (*sleep)(struct ring_inspector *self, unsigned microseconds);

    void (*free)(struct ring_inspector *self);
};

/* Inspects the ring, or with NULL the tree. If that takes long, another thread calls `keep_alive`,
 * unless it is NULL, many times a second until it is done. */
void inspect_ring(struct ring_inspector *inspector, struct ring_reader *reader,
                  void (*keep_alive)(void *state), void *state);
