/* Turns scans into the sites of leaks. */
#pragma once

#include "reader/analyses/analysis.h"

/* Adds the unreachable blocks of each scan to a profile of unreachable_metric, and their
 * unjoined threads; or sets them apart as suppressed. */
void profile_add_unreachable(struct profile *profile, struct analysis *analysis,
                             const struct scan *const *scans, unsigned count);
