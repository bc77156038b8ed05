/* A crowded folder is gone through in laps, a slice at each sweep. What one process must tell the
 * next for that is in a hidden file there, one for each user. */
#pragma once

#include "preload/folder/removal_plan.h"
#include "ringbuf/format/identity.h"

/* Removed processes that may have had children or successors. It is a Bloom filter, so with
 * thousands in one lap it also holds some that were not added. */
struct removed_parents {
    uint64_t latest_child_ns; /* wall time: none of theirs started after this */
    uint64_t bits[256];
};

struct sweep_state {
    uint32_t format;
    uint32_t is_behind;                /* the next start is to sweep, and not leave it to chance */
    int64_t position;                  /* of the next slice in the folder's listing */
    uint64_t inspected_ns;             /* rings that were written by then have their headers read */
    struct removal_plan plan;          /* from the lap before */
    struct census census;              /* of this lap so far */
    struct removed_parents removed[2]; /* in this lap, and in the one before */
};

bool sweep_state_is_behind(int folder);

/* Locks the file, which is created if need be, and fills `state`, which must be zeroed. Returns a
 * descriptor for sweep_state_put_back(); or a negative errno, -EWOULDBLOCK if another has it. */
long sweep_state_take(int folder, struct sweep_state *state);
void sweep_state_put_back(int fd, struct sweep_state *state);

void sweep_state_remove(int folder);

void removed_parents_add(struct removed_parents *removed, const struct ring_process_key *process);
bool removed_parents_have(const struct removed_parents *removed,
                          const struct ring_process_key *process);

uint64_t mix_bits(uint64_t number);
