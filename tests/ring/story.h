/* Events that vouch for themselves: all of one follows from its thread and its number there, so a
 * reader can tell a torn, repeated or misplaced event from the one that was written. */
#pragma once

#include "ringbuf/write/lane.h"

enum { STORY_FRAMES = 64, STORY_DEPTH = 40, STORY_STORED_STACKS = 8 };

struct story_ring {
    struct ring_writer writer;
    char path[64];
    ring_ref frames[STORY_FRAMES]; /* the frame at index N has the address N + 1 */
    ring_ref stored_stacks[STORY_STORED_STACKS];
};

struct story_event {
    uint64_t address, size;
    uint32_t depth;
    uint8_t frames[STORY_DEPTH]; /* indexes, outermost first */
    int stored_stack;            /* the index of the one that has these frames, or -1 */
};

/* Creates and publishes the smallest ring that there is, in a new file. Aborts if it cannot. */
void story_ring_create(struct story_ring *ring, enum trace_clock clock, bool has_recorder);
void story_ring_create_sized(struct story_ring *ring, enum trace_clock clock, bool has_recorder,
                             uint64_t size);

/* Closes the ring if it is still open, and removes its file. */
void story_ring_remove(struct story_ring *ring);

/* Threads count from 1, and their events from 0. */
struct story_event story_event(uint32_t thread, uint64_t number);

/* Writes it as an allocation, in the fixed form if it fits, as the shim does. Those before it must
 * have gone to the same lane. */
void story_write(const struct story_ring *ring, struct ring_lane *lane, uint32_t thread,
                 uint64_t number);
