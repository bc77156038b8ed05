/* How a running process is doing, as `ls` shows it. */
#pragma once

#include "reader/analyses/stats.h"

struct vitals {
    struct figure allocations_per_second, bytes_per_second;
    struct figure heap_bytes, rss_bytes;
    char title[512]; /* its command line now, raw and perhaps cut; empty if unknown */
};
