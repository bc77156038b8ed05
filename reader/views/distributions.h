/* Distributions of durations, as a table and as JSON. */
#pragma once

#include "reader/analyses/latency/histogram.h"
#include "reader/base/json.h"

struct distribution_column {
    const char *heading; /* raw text */
    const struct distribution *distribution;
};

/* A row for each statistic. Columns that do not fit go into further tables. `counted` labels the
 * row of counts. */
void print_distributions(struct output *out, const char *counted,
                         const struct distribution_column *columns, size_t count);

/* The keys from "count" to "percentiles_ns". An empty distribution has nulls. */
void json_distribution(struct json *json, const struct distribution *distribution);
