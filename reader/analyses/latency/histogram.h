/* A distribution of durations, to three significant digits, in memory that does not grow with
 * their number. All zeros is an empty one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Each power of two has 2^HISTOGRAM_BITS buckets, which are allocated a page at a time. */
enum {
    HISTOGRAM_BITS = 10,
    HISTOGRAM_PAGE = 128,
    HISTOGRAM_PAGES = ((64 - HISTOGRAM_BITS + 1) << HISTOGRAM_BITS) / HISTOGRAM_PAGE,
};

struct histogram {
    uint64_t count, total, min, max; /* exact */
    unsigned __int128 total_of_squares;
    uint64_t *pages[HISTOGRAM_PAGES];
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *sum, const struct histogram *part);

/* The middle of the value's bucket, were each power of two to have 2^bits of them. */
uint64_t histogram_round(uint64_t value, unsigned bits);

/* Frees its pages, and leaves it empty. */
void histogram_clear(struct histogram *histogram);

struct percentile {
    const char *name; /* "99.9" */
    uint32_t millionths;
};

enum { PERCENTILE_COUNT = 18 };
extern const struct percentile percentiles[PERCENTILE_COUNT];

/* In an empty one, everything is 0. */
struct distribution {
    uint64_t count, total, min, max;
    double mean, deviation;
    /* The smallest value that at least this share of them do not exceed, to within 0.05%. */
    uint64_t at_percentile[PERCENTILE_COUNT];
};

struct distribution histogram_distribution(const struct histogram *histogram);

/* The same for any one share. */
uint64_t histogram_value_at(const struct histogram *histogram, uint32_t millionths);
