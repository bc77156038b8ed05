/* Pausing from inside, through the same word of the ring's header as from outside; and clocks. */
#include "preload/events/api.h"
#include "preload/events/write.h"

/* A forked child keeps these. */
static _Atomic uint32_t mode_before_pause = MODE_PAUSED;
static atomic_bool stopped;

static void announce_change(void)
{
    struct lane *lane = lane_enter();
    if (lane) {
        current_mode(lane);
        lane_leave(lane);
    }
}

void events_pause(void)
{
    if (!process_ensure_started())
        return;
    uint32_t mode = ring_set_mode(process->ring.header, MODE_PAUSED);
    if (mode != MODE_PAUSED)
        mode_before_pause = mode;
    announce_change();
}

void events_resume(void)
{
    if (stopped || !process_ensure_started())
        return;
    struct ring_header *header = process->ring.header;
    uint32_t mode = mode_before_pause;
    /* The pause came from outside. */
    if (mode == MODE_PAUSED)
        mode = header->start_mode == MODE_PAUSED ? MODE_FULL : header->start_mode;
    if (ring_mode(header) == MODE_PAUSED)
        ring_set_mode(header, mode);
    announce_change();
}

void events_stop(void)
{
    stopped = true;
    events_pause();
}

void events_start(void)
{
    stopped = false;
    events_resume();
}

int events_is_recording(void)
{
    return process_ensure_started() && ring_mode(process->ring.header) != MODE_PAUSED;
}

const char *events_ring_path(void)
{
    return process_ensure_started() ? process->ring.path : NULL;
}

uint64_t events_now(void)
{
    return ring_clock_ns(CLOCK_MONOTONIC);
}

void events_set_clock(libtrace_clock *read_ns)
{
    program_clock = read_ns;
}
