/* What `ls` shows: each process tree among a catalog's entries, and its running and killed
 * processes. */
#pragma once

#include "reader/base/output.h"

/* `entries` is as from catalog_entries(), and `vitals` maps running ones to their struct vitals. */
void print_ring_list(struct output *out, const GPtrArray *entries, GHashTable *vitals,
                     int64_t now_wall_ns);
void print_ring_list_json(struct output *out, const GPtrArray *entries, GHashTable *vitals,
                          int64_t now_wall_ns);
