/* Says in words what a trace lacks, and why. */
#pragma once

#include "reader/analyses/stats.h"

/* A new array with one sentence of raw text for each gap; empty if there is none. */
GPtrArray *describe_gaps(const struct stats *stats);

/* The same for a stream that has finished. */
GPtrArray *describe_gaps_of(const struct tally *tally);
