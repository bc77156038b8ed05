#include "preload/state/inheritance.h"

#include "preload/state/process.h"
#include "preload/state/settings.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/heartbeat.h"

static atomic_bool recorded;
static _Atomic uint64_t lease;
static _Atomic uint32_t place;

void inheritance_prepare(void)
{
    if (process->state != PROCESS_TRACED)
        return;
    /* A master that only forks has made no call by which to learn of a change. */
    struct ring_header *header = process->ring.header;
    uint64_t now_ns = ring_clock_ns(CLOCK_MONOTONIC);
    ring_end_lease_if_lapsed(header, now_ns);
    /* A lease is stored before its mode and cleared after it, so one of two looks finds it. */
    uint64_t standing = header->mode_lease;
    uint32_t word = header->mode_word;
    if (ring_lease_word(standing) != word)
        standing = ring_standing_lease(header);
    settings.mode = ring_mode_in(word);
    lease = standing
                ? ring_lease(ring_first_mode_word(settings.mode), ring_lease_mode_before(standing))
                : 0;
    recorded = ring_has_recorder(header, now_ns);
    place = ++process->forks;
}

bool inherits_recorder(void)
{
    return recorded;
}

uint64_t inherited_mode_lease(void)
{
    return lease;
}

uint32_t inherited_place_among_children(void)
{
    return place;
}
