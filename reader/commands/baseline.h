/* The earlier of two runs that are compared, read to its end. */
#pragma once

#include "reader/commands/analysis_options.h"

struct baseline {
    struct reading reading;
    struct analysis *analysis;
    struct profile *profile;
};

/* The filters and analysis_options apply. It fails if the trace cannot answer the metric. Without
 * one, that is what is still allocated for a snapshot of a running process, and else the peak. */
bool baseline_read(struct baseline *baseline, const char *path, const struct metric *metric,
                   GError **error);
void baseline_close(struct baseline *baseline);
