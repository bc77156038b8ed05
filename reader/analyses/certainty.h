/* How far a metric's answer can be believed, and a sentence that says why. */
#pragma once

#include "reader/analyses/analysis.h"

enum certainty judge_certainty(const struct analysis *analysis, const struct metric *metric,
                               const struct figures *all);

enum certainty judge_scans(struct scan_survey survey);

/* Whether the answer is the heap at its peak, which a ledger may know only within a margin. */
bool is_about_peak(const struct analysis *analysis, const struct metric *metric);

/* For a profile that is otherwise complete. NULL if there is nothing to say; else the profile's. */
const char *write_caveat(struct profile *profile, const struct analysis *analysis,
                         const struct stats *stats);

/* "from 58.1 s to 63.0 s": when single calls were kept. NULL if that is no one period. */
char *period_of_single_calls(const struct stats *stats);
