/* Which of the sites that still hold blocks are the runtimes' own. Where a stack leaves that open,
 * the number of blocks decides: a runtime keeps few for each process or thread. */
#pragma once

#include "reader/analyses/code/codes.h"

/* A new array with an answer for each struct site. They are the sum over that many processes.
 * `sample_interval` is 0 if their amounts are exact. */
bool *find_runtime_sites(struct codes *codes, const GArray *sites, unsigned processes,
                         uint64_t sample_interval);
