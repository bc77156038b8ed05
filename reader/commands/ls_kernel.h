/* What the kernel says of running processes. */
#pragma once

#include "reader/views/vitals.h"

/* Adds the title and the RSS of each running struct ring_entry to its struct vitals. */
void add_titles_and_rss(GHashTable *vitals, const GPtrArray *entries);
