/* A lane's part in the ledger of all blocks. See ledger/ledger.h. */
#pragma once

#include "preload/state/id_index.h"
#include "ringbuf/format/ledger.h"

/* A block as a ledger knows it. */
struct entry {
    ring_row_id row; /* 0 if the ledger does not have the block */
    bool is_range;
    uint64_t size; /* only of a range */
};

/* The unused rows of a chunk, and of one for ranges: the next one's id, and their number above it.
 */
struct spare_rows {
    _Atomic uint64_t of_kind[2];
};

enum { TWIN_BITS = 9 };

/* The rows that only this lane writes. */
struct own_rows {
    uint16_t owner; /* its number in `row_owners`; 0 until it has a row */
    uint32_t count, random;
    struct id_index by_key;
    struct spare_rows spare;

    /* For the blocks of other rows: the own row with the same key, if that was needed lately. */
    struct twin {
        ring_row_id other, own;
    } * twins;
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
