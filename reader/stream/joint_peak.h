/* How far the peak of several processes together can be trusted. */
#pragma once

#include "reader/stream/gauge.h"
#include "reader/stream/trust.h"

struct process_peak {
    const struct process *process;
    uint64_t bytes, margin;
};

/* It lies between the largest of their own peaks and the sum of those that ran together. No more is
 * known with a ledger, which has the heap only at some moments. Without one, the doubt is at most
 * the peaks of those whose ends are not dated well enough. `earlier_limit` is that sum for a time
 * whose processes are no longer in `peaks`, or 0. */
struct trust trust_in_joint_peak(struct trust sum, const struct trace *trace, const GArray *peaks,
                                 struct gauge heap, uint64_t earlier_limit);
