/* How a running process is doing, as `ls` shows it. */
#pragma once

#include "reader/analyses/stats.h"

struct vitals {
    struct figure allocations_per_second, bytes_per_second;
    struct figure heap_bytes;
};
