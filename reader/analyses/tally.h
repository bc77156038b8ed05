/* Counts what a stream delivers, for each process and thread. stats.h says
 * which of these counts can be believed. */
#pragma once

#include "reader/analyses/named_heaps.h"
#include "reader/analyses/reachability/runtime_holdings.h"
#include "reader/analyses/reachability/scans.h"
#include "reader/stream/stream.h"

struct process_tally {
    uint64_t events, allocations, frees, bytes_allocated;
    uint64_t unmatched_frees, inherited_frees;
    uint64_t blocks;         /* on the heap now */
    struct amount left_over; /* held at the end */
    unsigned sample_level;   /* the highest among its estimates */
    uint32_t least_sample;   /* the smallest size among them, or 0 */
    uint64_t size_classes[SIZE_CLASS_COUNT];
};

struct thread_tally {
    uint64_t allocations, bytes_allocated;
    uint64_t summed; /* of a sum: how many of its threads counted */
    bool ended;
    bool ended_early; /* before the window */
};

struct tally {
    struct stream *stream;
    GArray *processes; /* struct process_tally, by id */
    struct named_heaps heaps;
    struct scans scans;
    struct runtime_holdings holdings;
    GArray *threads; /* struct thread_tally, by id */
};

/* Whether it is a single thread of the system's, which the filters take. */
bool tally_counts_thread(const struct tally *tally, uint32_t id);

/* Becomes a consumer of the stream, which owns it. */
struct tally *tally_new(struct stream *stream);
