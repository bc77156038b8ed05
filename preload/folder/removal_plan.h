/* Which rings are to go. A census of the folder says how many bytes there are of each age, and the
 * plan that follows from it judges one ring at a time, so that neither needs a list of them all. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The later in this list, the longer a ring is kept. */
enum ending {
    ENDED_WELL, /* also a ring that is too young to be worth a look */
    ENDED_FAILING,
    ENDED_BY_SIGNAL,
    ENDING_COUNT,
    MUST_STAY = ENDING_COUNT, /* it may be live, or not ours to remove */
};

struct weighed_ring {
    uint64_t written_ns; /* wall time of the last write */
    uint64_t bytes;
    enum ending ending;
};

/* Four for each doubling of the age in milliseconds. */
enum { AGE_CLASSES = 128 };

struct census {
    uint64_t started_ns; /* wall time, from which ages count */
    uint64_t bytes;
    uint64_t bytes_by_age[ENDING_COUNT][AGE_CLASSES];
};

struct removal_plan {
    uint64_t bytes, bytes_by_ending[ENDING_COUNT]; /* the census's, less what has been removed */
    uint64_t due_ns[ENDING_COUNT];                 /* no ring that was written later need go */
};

void census_add(struct census *census, const struct weighed_ring *ring);

struct removal_plan plan_removals(const struct census *census, uint64_t budget);

bool plan_removes(const struct removal_plan *plan, const struct weighed_ring *ring,
                  uint64_t budget);
void plan_note_removal(struct removal_plan *plan, const struct weighed_ring *ring);
