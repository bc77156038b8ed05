#include "preload/state/inheritance.h"

#include "preload/state/process.h"
#include "preload/state/settings.h"
#include "ringbuf/format/mode.h"
#include "ringbuf/system/heartbeat.h"

static atomic_bool recorded;

void inheritance_prepare(void)
{
    if (process->state != PROCESS_TRACED)
        return;
    /* A master that only forks has made no call by which to learn of a change. */
    const struct ring_header *header = process->ring.header;
    settings.mode = ring_mode(header);
    /* A recorder that has yet to find this ring counts from the ring's start. */
    uint64_t heartbeat = header->recorder_heartbeat;
    recorded = ring_heartbeat_is_recent(heartbeat == 1 ? header->identity.start_ns : heartbeat);
}

bool inherits_recorder(void)
{
    return recorded;
}
