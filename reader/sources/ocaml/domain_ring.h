/* Copies one domain's messages out of its ring. OCaml never waits for a reader, so they are copied
 * as early as can be, and wait here for their turn. */
#pragma once

#include "reader/sources/ocaml/events_file.h"
#include "reader/sources/ocaml/numbering.h"

struct domain_ring {
    const struct ring_ends *ends;
    const uint64_t *words;
    uint64_t size, present; /* in words */

    uint64_t position; /* of the next message to copy */
    uint64_t limit;    /* the tail when it was last looked at */
    bool has_gap;      /* something is missing before `position` */
    uint64_t gap_words;
    uint64_t last_header, last_time_ns;

    GArray *copied; /* uint64_t: whole, valid messages of known types */
    guint taken;

    bool damaged;
    enum numbering numbering; /* as far as its messages have shown */
};

void domain_ring_init(struct domain_ring *ring, const struct events_file *file, unsigned domain);
void domain_ring_clear(struct domain_ring *ring);

/* Takes in what has been written up to now. */
void domain_ring_refresh(struct domain_ring *ring);

/* For when another program has taken over the file, and begun at position 0. */
void domain_ring_restart(struct domain_ring *ring);

/* The oldest message that was not taken, or NULL. It lasts until the next call on the ring. */
const struct message *domain_ring_peek(struct domain_ring *ring);
void domain_ring_take(struct domain_ring *ring);
