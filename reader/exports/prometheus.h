/* The programs' and processes' figures in Prometheus's text format. */
#pragma once

#include "reader/analyses/counter_values.h"
#include "reader/analyses/stats.h"
#include "reader/base/output.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Figures that are written again and again (`repeats`), or while a process runs, have series for
 * what runs: totals by program, and the rest by process. Otherwise every process has them all. */
void print_prometheus(struct output *out, const struct stats *stats,
                      const struct counter_values *counters, bool repeats);
