/* `latency` as text and as JSON. */
#pragma once

#include "reader/analyses/latency/latency.h"
#include "reader/base/json.h"

/* What ran, and the limits of its figures. */
void print_latency_preamble(struct output *out, const struct latency *latency);

/* `most_rows` limits the threads and the names of spans. */
void print_latency_figures(struct output *out, const struct latency *latency,
                           struct symbols *symbols, unsigned most_rows);

/* `baseline` is a name for the earlier run. `allocator` is the later one's, or NULL. */
void print_latency_comparison(struct output *out, const struct latency *before,
                              const struct latency *after, const char *baseline,
                              const char *allocator);

/* The keys of one object, which the caller opens and closes. */
void json_latency(struct json *json, const struct latency *latency, struct symbols *symbols);

/* A new array of sentences, as raw text: what the figures leave out or take in. */
GPtrArray *describe_latency_limits(const struct latency *latency);
