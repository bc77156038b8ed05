/* A garbage collector's pauses and totals, as text and as JSON. */
#pragma once

#include "reader/analyses/latency/collector_times.h"
#include "reader/base/json.h"

void print_collector(struct output *out, const struct trace *trace,
                     const struct collector_figures *figures);

/* The key "collector", which is null if there was none. */
void json_collector(struct json *json, const struct trace *trace,
                    const struct collector_figures *figures);
