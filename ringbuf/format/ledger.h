/* A ledger: what each stack has allocated, holds now and held at the peak, kept among a ring's
 * tables so that it outlasts the events. docs/ledger.md explains it. */
#pragma once

#include <stddef.h>

#include "ringbuf/format/stored_stack.h"

/* A row's offset among the tables, in RING_ROW_UNITs. 0 is none. */
typedef uint32_t ring_row_id;

enum {
    RING_ROW_UNIT = 8,
    RING_ROW_ID_BITS = 25,
    RING_HISTORY_POINTS = 128,
    RING_HISTORY_STACKS = 96,
    RING_CENSUSES = 16,
    /* Sizes below this always have rows of their own. */
    RING_SMALLEST_RANGE = 128,
    /* Sizes above this never have. */
    RING_LARGEST_ROW_SIZE = (1 << 30) - 1,
};

_Static_assert(RING_MAX_TABLE_SIZE / RING_ROW_UNIT == 1 << RING_ROW_ID_BITS, "ids reach every row");

/* Which blocks a row counts: those of one stack and function, and of one size or range of sizes. */
struct ring_row_key {
    ring_ref stack;       /* struct ring_stored_stack, or 0 */
    uint8_t sample_level; /* 0 in a ledger of all blocks */
    uint8_t call;         /* enum trace_call, but not CALL_NONE */
    bool is_range;
    uint32_t size; /* or the range's number */
};

/* Never 0, which marks a row that is not in use. */
static inline uint64_t ring_row_key_pack(struct ring_row_key key)
{
    return (uint64_t)key.size << 34 | (uint64_t)key.call << 29 | (uint32_t)key.is_range << 28 |
           (uint32_t)key.sample_level << 24 | key.stack;
}

static inline struct ring_row_key ring_row_key_unpack(uint64_t word)
{
    return (struct ring_row_key){word & 0xffffff, word >> 24 & 15, word >> 29 & 31, word >> 28 & 1,
                                 word >> 34};
}

/* Each power of two is split into four ranges, by the two bits after a size's first. */
static inline uint32_t ring_size_range(uint64_t size)
{
    uint32_t shift = 61 - (uint32_t)__builtin_clzll(size);
    return shift << 2 | (size >> shift & 3);
}

/* The round size that a range lies above. It ends below that of the next. */
static inline uint64_t ring_size_range_start(uint32_t range)
{
    return (uint64_t)(4 | (range & 3)) << (range >> 2 & 63);
}

/* The moments of which a row keeps its live figures. A moment is named by a mark, and declaring it
 * only changes the mark: each row saves its figures when it next changes. */
enum ring_moment { RING_AT_PEAK, RING_AT_COPY, RING_MOMENT_COUNT };

/* Several rows may have one key, and only their sum has a meaning: a thread's own row counts the
 * frees that it makes, whoever allocated. Live blocks are counted modulo 2^32. */
struct ring_row {
    _Atomic uint64_t key; /* stored last */
    _Atomic uint64_t allocations;
    _Atomic uint64_t saved[RING_MOMENT_COUNT]; /* the mark in the upper half, and live blocks */
    _Atomic uint32_t frees;
    uint32_t check; /* see ring_row_check() */
};

struct ring_range_row {
    struct ring_row row;
    _Atomic uint64_t bytes_allocated, bytes_freed;
    _Atomic uint64_t saved_bytes[RING_MOMENT_COUNT];
    _Atomic uint64_t only_size; /* 0 once its blocks have differed */
};

/* Its rows follow it. */
struct ring_row_chunk {
    ring_ref next;
    uint16_t capacity;
    uint16_t has_ranges;
};

static inline size_t ring_row_size(bool is_range)
{
    return is_range ? sizeof(struct ring_range_row) : sizeof(struct ring_row);
}

static inline const struct ring_row *ring_chunk_row(const struct ring_row_chunk *chunk,
                                                    bool has_ranges, size_t index)
{
    return (const struct ring_row *)((const char *)(chunk + 1) + index * ring_row_size(has_ranges));
}

struct ring_history_stack {
    ring_ref stack;
    uint32_t blocks;
    uint64_t bytes;
};

/* The heap at one moment. In a ledger of samples, its figures are weighted. */
struct ring_history_point {
    _Atomic uint64_t time_ns; /* 0 while it is being written */
    uint64_t bytes, blocks;
    uint64_t allocations, bytes_allocated; /* so far */
    _Atomic ring_ref spike; /* a point since the one before that is well above both, or 0 */
    uint32_t stack_count;
    uint64_t check;                                        /* see ring_history_check() */
    struct ring_history_stack stacks[RING_HISTORY_STACKS]; /* the largest, in no order */
};

/* A level up to this is too close to `bytes` to be a spike above it. */
static inline uint64_t ring_spike_threshold(uint64_t bytes)
{
    return bytes + bytes / 16;
}

/* Every stack at one point's moment. There are few, and only where points cannot name them all. */
struct ring_census {
    _Atomic uint64_t time_ns; /* 0 while it is being written */
    uint32_t capacity, stack_count;
    uint64_t check; /* ring_mix_stacks(), from `stack_count` */
    struct ring_history_stack stacks[];
};

struct ring_ledger {
    /* Every call reads this line, and only a new peak writes it. */
    _Atomic uint64_t peak_bytes;
    _Atomic uint64_t peak_ns;
    uint64_t opened_ns;
    uint64_t shadow;        /* the address of its root, in the writer's memory */
    ring_row_id first_row;  /* the shadow's entries for earlier rows are an earlier ledger's */
    uint32_t is_from_start; /* the process has no older blocks but those that it inherited */

    _Alignas(64) _Atomic int64_t level;  /* live bytes, but for what threads have yet to report */
    _Atomic uint64_t slack;              /* how far that can have left the peak too low */
    _Atomic uint64_t active_ns;          /* about when it last changed */
    _Atomic uint64_t closed_ns;          /* frees have gone unseen since then; 0 if none has */
    _Atomic uint64_t missed_allocations; /* for which there was no memory */
    _Atomic uint64_t unknown_frees;      /* of blocks that it does not have */
    _Atomic ring_ref chunks;             /* list of struct ring_row_chunk */
    _Atomic uint64_t unseen_frees;       /* which rows count, since the address was in use again */

    _Alignas(64) _Atomic ring_ref history[RING_HISTORY_POINTS]; /* in no order */
    _Atomic ring_ref censuses[RING_CENSUSES];                   /* the same */
    _Atomic ring_ref spike;                                     /* since the last point */
};

/* Lets a reader notice a damaged key. Damaged counts show against the lanes' totals. */
static inline uint32_t ring_row_check(uint64_t key)
{
    return (uint32_t)ring_mix(0, key);
}

static inline uint64_t ring_mix_stacks(uint64_t hash, const struct ring_history_stack *stacks,
                                       uint32_t count)
{
    for (const struct ring_history_stack *stack = stacks; stack < stacks + count; stack++)
        hash = ring_mix(ring_mix(hash, (uint64_t)stack->stack << 32 | stack->blocks), stack->bytes);
    return hash;
}

/* `stack_count` must be in range. */
static inline uint64_t ring_history_check(const struct ring_history_point *point)
{
    uint64_t hash = ring_mix(ring_mix(point->stack_count, point->bytes), point->blocks);
    hash = ring_mix(ring_mix(hash, point->allocations), point->bytes_allocated);
    return ring_mix_stacks(hash, point->stacks, point->stack_count);
}

/* A peak only rises, so its size names it. Marks are distinct for peaks under 4 GiB, and for larger
 * ones that differ by a round amount. */
static inline uint32_t ring_peak_mark(uint64_t peak_bytes)
{
    return (uint32_t)peak_bytes + (uint32_t)(peak_bytes >> 32) * 0x9e3779b1U;
}

/* A row's part of a sum. Either figure may be below zero, and so have wrapped. */
struct ring_row_live {
    uint32_t blocks;
    uint64_t bytes; /* only of a range */
};

static inline struct ring_row_live ring_row_live_now(const struct ring_row *row, bool is_range)
{
    const struct ring_range_row *range = (const struct ring_range_row *)row;
    return (struct ring_row_live){(uint32_t)row->allocations - row->frees,
                                  is_range ? range->bytes_allocated - range->bytes_freed : 0};
}

/* What the row held at the moment that `mark` names. */
static inline struct ring_row_live ring_row_live_at(const struct ring_row *row, bool is_range,
                                                    enum ring_moment moment, uint32_t mark)
{
    /* In this order: a writer saves before it counts, so if nothing was saved by the second load,
     * the first saw no later call. */
    struct ring_row_live now = ring_row_live_now(row, is_range);
    uint64_t saved = row->saved[moment];
    if (saved >> 32 != mark)
        return now;
    const struct ring_range_row *range = (const struct ring_range_row *)row;
    return (struct ring_row_live){(uint32_t)saved, is_range ? range->saved_bytes[moment] : 0};
}
