/* A quick look at running processes. */
#pragma once

#include "reader/views/vitals.h"

/* Maps each running struct ring_entry of `entries` to its struct vitals. If there is one, this
 * takes a fifth of a second, over which the rates are measured. */
GHashTable *measure_vitals(const GPtrArray *entries);
