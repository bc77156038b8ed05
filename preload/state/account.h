/* A lane's part in the ledger of all blocks. See ledger/ledger.h. */
#pragma once

#include "ringbuf/format/ledger.h"

/* A block as a ledger knows it. */
struct entry {
    ring_row_id row; /* a shared one; 0 if the ledger does not have the block */
    bool is_range;
    uint64_t size; /* only of a range */
};

/* The unused rows of a chunk, and of one for ranges: the next one's id, and their number above it.
 */
struct spare_rows {
    _Atomic uint64_t of_kind[2];
};

/* The rows that only this lane writes, by the ids of the shared rows that they stand for. */
struct own_rows {
    struct own_row *slots;
    uint32_t mask, used;
    uint32_t random;
    struct spare_rows spare;
};

struct account {
    struct book *book; /* NULL in a mode that keeps none */
    uint64_t now_ns;   /* a recent reading of the clock */
    int64_t calls_until_clock, calls_between_clocks;
    bool *chores_are_due; /* it sets this now and then, for a lane that writes no events; or NULL */
    uint64_t chores_ns;

    /* Once there are several threads. */
    int64_t unreported; /* what its calls have added to the level, and the ledger does not know */
    int64_t allowance;  /* how much that may be, either way */
    uint32_t reports;
    struct own_rows own_rows;
};
