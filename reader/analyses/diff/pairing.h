/* Pairs the items of two sets by the traits that they share. A trait counts for more the fewer
 * items have it, and two items are a pair if each is the other's best choice. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum side { BEFORE, AFTER, SIDE_COUNT };

struct pair {
    uint32_t items[SIDE_COUNT];
    double score;
};

GArray *pairing_new(void);

/* Repeats do no harm. A trait must have the same weight wherever it is added. */
void pairing_add(GArray *pairing, enum side side, uint32_t item, uint64_t trait, unsigned weight);

/* Frees the pairing, and returns a new array of struct pair. Only pairs that reach `least_score`
 * and are `allowed` compete. Of equal choices, the items with the smallest numbers go together. */
typedef bool pair_test(void *state, const struct pair *pair);
GArray *pairing_finish(GArray *pairing, double least_score, pair_test *allowed, void *state);

/* Builds a trait from several numbers. */
static inline uint64_t trait_with(uint64_t trait, uint64_t number)
{
    trait = (trait ^ trait >> 31) * UINT64_C(0x9e3779b97f4a7c15) + number + 1;
    return (trait ^ trait >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}
