/* The anonymous mappings of one process: ranges that never overlap. */
#pragma once

#include <glib.h>

#include "reader/stream/merge.h"

struct mappings {
    GTree *ranges; /* keys are struct block, by address */
};

void mappings_init(struct mappings *mappings);
void mappings_clear(struct mappings *mappings);

/* The range must be free, and must not wrap around. */
void mappings_add(struct mappings *mappings, const struct block *mapping);

void mappings_follow_merge(struct mappings *mappings, const struct merge *merge);

/* The lowest range that has a part within [start, end), or NULL. */
const struct block *mappings_find(const struct mappings *mappings, uint64_t start, uint64_t end);

struct mapping_piece {
    struct block range;
    unsigned remainders; /* how many ranges are left of the mapping that it was cut from */
};

/* Cuts out the lowest mapped piece within [start, end), and moves it to `*piece`. False if nothing
 * there is mapped. */
bool mappings_take(struct mappings *mappings, uint64_t start, uint64_t end,
                   struct mapping_piece *piece);
