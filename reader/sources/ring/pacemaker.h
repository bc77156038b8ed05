/* Keeps a recorder's heartbeat going in its rings. A writer waits only for a recorder whose
 * heartbeat changes. */
#pragma once

#include "reader/sources/ring/ring_intake.h"

struct pacemaker {
    /* Both are the source's. */
    const GPtrArray *readers; /* struct ring_reader, the open ones */
    struct ring_intake *intake;

    uint64_t last_beat_ns;
};

/* In the open rings, if a beat is due. */
void pacemaker_beat(struct pacemaker *pacemaker);

/* Also in the rings that are yet to be opened, or even listed: for a time in which the source is
 * busy with one process, and the others must not take it for dead. It suits inspect_ring(). */
void pacemaker_beat_everywhere(void *pacemaker);

/* So that writers need not wait a second to learn that the recorder has gone. */
void pacemaker_stop(const struct pacemaker *pacemaker);
