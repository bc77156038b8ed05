/* Samples of the process's resident set, less the ring's part of it. */
#pragma once

#include "preload/state/lanes.h"

void rss_start_process(void);
void rss_sample_if_due(struct lane *lane);
void rss_sample_at_end(struct lane *lane);

/* Around a shrinking of the ring, whose former pages are in the kernel's high-water mark. `lane`
 * may be NULL. */
void rss_expect_ring_to_fall(void);
void rss_sample_after_fall(struct lane *lane);
