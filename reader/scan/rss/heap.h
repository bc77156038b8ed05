/* A process's live blocks, or the samples that stand for them, and how much of each kind is
 * resident. */
#pragma once

#include "reader/model/estimate.h"
#include "reader/scan/graph/blocks.h"
#include "reader/scan/subject.h"

struct resident_heap {
    struct block_list blocks;
    unsigned doubts;          /* enum rss_doubt */
    GArray *weights;          /* struct amount, by kind: what a sample stands for. Else NULL */
    uint64_t *resident_bytes; /* by kind, and weighted */
};

/* If its blocks cannot be known, it is empty and says so in its doubts. */
void resident_heap_init(struct resident_heap *heap, const struct subject *subject);
void resident_heap_clear(struct resident_heap *heap);

struct heap_share {
    uint64_t bytes;        /* within listed blocks */
    uint64_t unseen_bytes; /* elsewhere, in the blocks that samples stand for */
};

/* Counts the blocks' parts within a range that is resident. What lies between them may be in blocks
 * that a fork has copied, so it is counted in `parents`, unless that is NULL. */
void resident_heap_count(struct resident_heap *heap, struct resident_heap *parents, uint64_t start,
                         uint64_t end, struct heap_share *share);

/* Of one stack, and of sizes within one power of two. */
struct resident_site {
    uint32_t stack;
    struct amount reserved;
    uint64_t resident_bytes;
};

/* A new array of those, some of which have no blocks. */
GArray *resident_heap_sites(const struct resident_heap *heap);
