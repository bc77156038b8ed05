/* What the processes of an earlier run measured, as the baseline for those of a later one. A
 * process is held against the most that any with its command had. */
#pragma once

#include "reader/analyses/check/check.h"

struct earlier_value {
    uint64_t value;
    bool is_unknown;
    GHashTable *functions; /* name -> its part of the value, as a pointer; may be NULL */
};

struct earlier_command {
    struct earlier_value by_limit[LIMIT_COUNT];
    uint64_t unjoined_bytes; /* which an upper bound of the leaks has besides what is live */
    bool lacks_scan;
};

/* Limits that make a verdict list every value. */
struct limits limits_of_nothing(void);

/* From a verdict on those limits. It copies what it needs. */
struct earlier_run *earlier_run_new(const struct verdict *verdict, struct analysis *analysis);
void earlier_run_free(struct earlier_run *run);

/* Pairs the commands. One that is new is held against the largest of those that have gone, as a
 * program may have been renamed; or else against nothing. */
void earlier_run_pair(struct earlier_run *run, const struct stats *later);
const struct earlier_command *earlier_run_find(const struct earlier_run *run,
                                               const struct process *later);

/* Leaves in the profile only the sites of functions that have more than they had. */
void keep_grown_sites(struct profile *profile, const struct earlier_value *earlier,
                      struct folding *folding);
