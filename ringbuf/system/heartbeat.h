/* A recorder stores the time in the header's `recorder_heartbeat`, and a mode that it raises lasts
 * only as long as it does so. Times here are CLOCK_MONOTONIC as the ring's writer reads it. */
#pragma once

#include "ringbuf/format/mode.h"

/* The heartbeat of a ring that expects a recorder, until that has found it. */
enum { RING_RECORDER_EXPECTED = 1 };

/* A recorder that was killed leaves its last one behind. It may be a little later than `now_ns`. */
static inline bool ring_heartbeat_is_recent(uint64_t heartbeat, uint64_t now_ns)
{
    const int64_t two_seconds = 2000000000;
    return heartbeat > RING_RECORDER_EXPECTED && (int64_t)(now_ns - heartbeat) < two_seconds;
}

/* A recorder that has yet to find the ring counts from the ring's start. */
static inline bool ring_has_recorder(const struct ring_header *header, uint64_t now_ns)
{
    uint64_t heartbeat = header->recorder_heartbeat;
    return ring_heartbeat_is_recent(
        heartbeat == RING_RECORDER_EXPECTED ? header->identity.start_ns : heartbeat, now_ns);
}

/* A lease is the word that a recorder has set, and the mode to go back to. 0 is none. */
static inline uint64_t ring_lease(uint32_t raised_word, enum trace_mode before)
{
    return (uint64_t)raised_word << 32 | before;
}

static inline uint32_t ring_lease_word(uint64_t lease)
{
    return (uint32_t)(lease >> 32);
}

static inline enum trace_mode ring_lease_mode_before(uint64_t lease)
{
    return ring_mode_in((uint32_t)lease);
}

/* The ring's lease, unless somebody has changed the mode since; that change stands. */
static inline uint64_t ring_standing_lease(const struct ring_header *header)
{
    uint64_t lease = header->mode_lease;
    return ring_lease_word(lease) == header->mode_word ? lease : 0;
}

/* Sets the mode, and returns the lease for that. The lease is stored first, so that there is no
 * moment at which the recorder's death would leave the mode raised. */
static inline uint64_t ring_lease_mode(struct ring_header *header, enum trace_mode mode)
{
    header->modes_used |= 1U << mode;
    uint32_t word = header->mode_word;
    uint64_t lease;
    do
        header->mode_lease = lease = ring_lease(ring_mode_word_for(word, mode), ring_mode_in(word));
    while (!atomic_compare_exchange_strong(&header->mode_word, &word, ring_lease_word(lease)));
    return lease;
}

/* Puts the mode back if the lease stands. Any process may do it, and several at once. */
static inline void ring_end_lease(struct ring_header *header)
{
    uint64_t lease = ring_standing_lease(header);
    if (!lease)
        return;
    uint32_t word = ring_lease_word(lease);
    enum trace_mode before = ring_lease_mode_before(lease);
    header->modes_used |= 1U << before;
    if (atomic_compare_exchange_strong(&header->mode_word, &word, ring_mode_word_for(word, before)))
        atomic_compare_exchange_strong(&header->mode_lease, &lease, 0);
}

static inline void ring_end_lease_if_lapsed(struct ring_header *header, uint64_t now_ns)
{
    if (ring_standing_lease(header) && !ring_has_recorder(header, now_ns))
        ring_end_lease(header);
}

/* The mode as it is to be shown: an idle writer has yet to notice that a lease has lapsed. */
static inline enum trace_mode ring_mode_in_effect(const struct ring_header *header, uint64_t now_ns)
{
    uint64_t lease = ring_standing_lease(header);
    return lease && !ring_has_recorder(header, now_ns) ? ring_lease_mode_before(lease)
                                                       : ring_mode(header);
}
