/* What resident memory consists of, as measured from outside at one moment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A .trace stores the numbers of these enums: only ever append. */
enum rss_part {
    RSS_HEAP,      /* within live blocks */
    RSS_ALLOCATOR, /* what else the allocator keeps */
    RSS_MAPPINGS,  /* the program's own, private and anonymous */
    RSS_STACKS,
    RSS_FILES,
    RSS_SHARED, /* shared memory that is no ordinary file */
    RSS_TRACER,
    RSS_OTHER,
    RSS_PART_COUNT
};

enum rss_occasion { RSS_WHILE_RUNNING, RSS_NEAR_PEAK, RSS_AT_EXIT, RSS_OCCASION_COUNT };

/* Blocks that are not known count as the allocator's. */
enum rss_doubt {
    RSS_BLOCKS_SAMPLED = 1 << 0,
    RSS_SOME_BLOCKS_UNKNOWN = 1 << 1,
    RSS_ALL_BLOCKS_UNKNOWN = 1 << 2,
    RSS_PROCESS_REFUSED = 1 << 3,    /* and so counts as nothing */
    RSS_SMALL_SITES_JOINED = 1 << 4, /* into one without a stack */
};

/* Of the processes that were running, with each page counted once. */
struct rss_parts {
    unsigned processes; /* 0 if there was no measurement */
    enum rss_occasion occasion;
    unsigned doubts; /* enum rss_doubt */
    uint64_t time_ns;
    uint64_t bytes[RSS_PART_COUNT];
};

static inline uint64_t rss_parts_total(const struct rss_parts *parts)
{
    uint64_t total = 0;
    for (enum rss_part part = 0; part < RSS_PART_COUNT; part++)
        total += parts->bytes[part];
    return total;
}

static inline bool rss_parts_know_heap(const struct rss_parts *parts)
{
    return parts->bytes[RSS_HEAP] || !(parts->doubts & RSS_ALL_BLOCKS_UNKNOWN);
}

/* So far that the heap does not explain it. Neither figure includes the tracer. */
static inline bool rss_is_far_above_heap(uint64_t rss_bytes, uint64_t heap_bytes)
{
    enum { NOTABLE_GAP = 16 << 20 };
    return rss_bytes > NOTABLE_GAP && (rss_bytes - NOTABLE_GAP) / 2 > heap_bytes;
}

static inline bool rss_parts_are_far_above_heap(const struct rss_parts *parts)
{
    return rss_parts_know_heap(parts) &&
           rss_is_far_above_heap(rss_parts_total(parts) - parts->bytes[RSS_TRACER],
                                 parts->bytes[RSS_HEAP]);
}

static inline const char *rss_part_name(enum rss_part part)
{
    static const char *const names[RSS_PART_COUNT] = {
        "heap", "allocator", "mappings", "stacks", "files", "shared", "tracer", "other",
    };
    return names[part];
}
