/* A ledger's counts have no checksum, since every call changes them. So damage is noticed by
 * setting them against each other. Each of these returns true for damage. */
#pragma once

#include "reader/sources/ledger/ledger_copy.h"

/* For any ledger, also while its writer runs. */
bool ledger_times_are_impossible(const struct ledger_copy *copy, const struct ring_view *view);

/* Its rows against its level and peak, for a ledger of all blocks whose writer has ended. */
bool ledger_sums_disagree(const struct ledger_copy *copy, const struct ring_view *view);

/* For such a one that has counted all of the process's calls. */
bool ledger_disagrees_with_lanes(const struct ledger_copy *copy, const struct ring_view *view);
