/* Each process's figures in Prometheus's text format. */
#pragma once

#include "reader/analyses/stats.h"
#include "reader/base/output.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* `at_present` is for figures that are written again and again: it leaves out the processes that
 * ended more than five minutes ago, or a server that forks would have ever more series. */
void print_prometheus(struct output *out, const struct stats *stats, bool at_present);
