/* Holds each process against limits. It passes only what the trace proves to be within them. */
#pragma once

#include "reader/analyses/analysis.h"

enum limit { LIMIT_LEAKED, LIMIT_LIVE, LIMIT_PEAK, LIMIT_RSS, LIMIT_ALLOCATIONS, LIMIT_COUNT };

struct limits {
    bool given[LIMIT_COUNT];
    uint64_t most[LIMIT_COUNT]; /* bytes, or allocations; this much still passes */

    /* With a baseline, a process may have more than it had there: by `most`, or by this part of
     * what it had, whichever is more. */
    struct earlier_run *baseline;
    double most_growth[LIMIT_COUNT];
};

/* A process that did not pass. */
struct finding {
    const struct process *process;
    uint64_t value;
    uint64_t allowed, before; /* the latter in the baseline */
    const char *unscanned;    /* why the value is only an upper bound of its leaks; or NULL */
    const char *doubt;        /* why the value proves nothing; NULL if it is over the limit */
    struct profile *sites;    /* those behind the value, or NULL */
};

struct limit_verdict {
    GArray *findings; /* struct finding: those over the limit, largest first, and then the doubts */
    unsigned measured;         /* how many processes were within the limit or over it */
    uint64_t largest;          /* of their values */
    unsigned unscanned;        /* how many of those were judged by an upper bound */
    const char *why_unscanned; /* of the first */
    unsigned cautious;         /* and how many by a scan that may have missed a leak */
};

struct verdict {
    bool passed;
    struct limits limits;
    struct stats *stats;
    struct limit_verdict by_limit[LIMIT_COUNT];
    GPtrArray *failed_programs; /* struct process: the last image of each such root of a tree */
    bool lacks_status;          /* one returned from main, and no parent in the trace saw what */
    bool misses_processes;      /* describe_gaps() says which, unless the filters left none */
    GPtrArray *unseen_heaps;    /* the paths of unsuppressed libraries with their own allocators */
    GPtrArray *filter_misses;   /* from filter_misses(): a misspelt name must not pass */
    struct amount runtime, suppressed; /* still allocated, but no leaks */
};

/* Call before the first event. The analysis's stream owns it. */
struct check *check_new(struct analysis *analysis, const struct limits *limits);

/* Call after the stream has finished. That owns the result too. */
struct verdict *check_verdict(struct check *check);

bool limit_verdict_passes(const struct limit_verdict *verdict);

/* What follows "--max-". */
const char *limit_name(enum limit limit);
