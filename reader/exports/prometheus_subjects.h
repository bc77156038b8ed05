/* What gets series in Prometheus, and under which labels. */
#pragma once

#include "reader/analyses/stats.h"

/* A process, or a program with all its processes. */
struct subject {
    char *labels;       /* as they stand between the braces */
    GPtrArray *members; /* struct process_stats */
};

/* Both hold struct subject. */
struct subjects {
    GPtrArray *programs, *processes;
};

/* With `at_present`, the processes are those that run. A program of which none does stays for five
 * minutes, with its last process, so that its end is seen. */
struct subjects subjects_of(const struct stats *stats, bool at_present);
void subjects_clear(struct subjects *subjects);

/* As in `command="nginx"`. The caller frees it. */
char *prometheus_label(const char *name, const char *raw);
