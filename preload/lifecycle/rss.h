/* Samples of the process's resident set, less the ring's part of it. */
#pragma once

#include "preload/state/lanes.h"

void rss_start_process(void);
void rss_sample_if_due(struct lane *lane);
void rss_sample_at_end(struct lane *lane);
